package target

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
)

const connectLimit = 5 * time.Second

// client follows no redirect, which would carry documents and credentials elsewhere.
var client = func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: connectLimit}).DialContext
	transport.MaxIdleConnsPerHost = 16
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}()

// ParseURL reads a driver's url field. Its error does not quote it.
func ParseURL(text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("url: give an address that begins with https:// or http://")
	}
	return address, nil
}

// Do sends a driver's request. A redirect is an error, and a request to slow down
// is [ErrBusy]. Errors show the host alone, since a path may hold a token.
func Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "Tidemark")
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("request to %s: %w", request.URL.Host, failure.Err)
	}
	switch code := response.StatusCode; {
	case code == http.StatusTooManyRequests:
		err = errclass.Errorf(ErrBusy, "%s asks for fewer requests (HTTP 429)", request.URL.Host)
	case code/100 == 3:
		err = fmt.Errorf("%s redirects (HTTP %d); set url to the address that it leads to", request.URL.Host, code)
	default:
		return response, nil
	}
	response.Body.Close()
	return nil, err
}
