package rest

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// ParseEndpoint reads the base of an API, and drops a trailing slash. Its errors
// name the field and give the example, but never quote the text.
func ParseEndpoint(field, text, example string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	if err != nil || base.Host == "" || base.User != nil || strings.ContainsAny(text, "?#") {
		return nil, fmt.Errorf("%s must be an address such as %s, with no credentials or query", field, example)
	}
	ip, _ := netip.ParseAddr(base.Hostname())
	local := ip.IsLoopback() || base.Hostname() == "localhost"
	if base.Scheme != "https" && (base.Scheme != "http" || !local) {
		return nil, fmt.Errorf("%s must begin with https://, since credentials are sent to it", field)
	}
	return base, nil
}

// ParseURL reads a target's url field, which may be plain http. Its error does not quote it.
func ParseURL(text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("url: give an address that begins with https:// or http://")
	}
	return address, nil
}

// ParseToken returns a bearer token without the space around it.
func ParseToken(text string) (string, error) {
	token := strings.TrimSpace(text)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New(`token holds a space or another character that no token has: give the token alone, without "Bearer"`)
	}
	return token, nil
}

// Digest tells credentials apart without revealing them. It is stored, in the names of budgets.
func Digest(credential string) string {
	sum := sha256.Sum256([]byte(credential))
	return hex.EncodeToString(sum[:6])
}
