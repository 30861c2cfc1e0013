package github

import (
	"context"
	"crypto/rsa"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
)

// renewEarly is how long before it expires an installation's token is replaced.
const renewEarly = 5 * time.Minute

// app trades a GitHub App's key for the tokens of one installation. Its own
// requests have no cost, since they do not count against the installation's quota.
type app struct {
	id      string
	key     *rsa.PrivateKey
	address address
	api     *client

	// installation is 0 where it is looked up, which is done for each token:
	// installing the App again changes it.
	installation int64

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

func newApp(o *Options, place address, api *client) (*app, error) {
	a := &app{id: strings.TrimSpace(o.AppID), address: place, api: api}
	if a.id == "" || o.PrivateKey == "" {
		return nil, errors.New("a GitHub App needs both app_id and private_key")
	}
	var err error
	// A key kept in an environment variable often has its line ends written out.
	if a.key, err = jwt.ParseRSAPrivateKeyFromPEM([]byte(strings.TrimSpace(strings.ReplaceAll(o.PrivateKey, `\n`, "\n")))); err != nil {
		return nil, errors.New("private_key is not an RSA key in PEM form: give the contents of the App's .pem file")
	}
	if id := strings.TrimSpace(o.InstallationID); id != "" {
		if a.installation, err = strconv.ParseInt(id, 10, 64); err != nil {
			return nil, errors.New("installation_id must be a number; leave it out to have it looked up")
		}
	}
	api.token = a.assertion
	return a, nil
}

// assertion signs in as the App itself. It is backdated in case our clock is ahead.
func (a *app) assertion(context.Context) (string, error) {
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    a.id,
		IssuedAt:  jwt.NewNumericDate(now.Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(now.Add(5 * time.Minute)),
	}).SignedString(a.key)
}

func (a *app) installationToken(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().Before(a.renewAt) {
		return a.token, nil
	}
	installation, err := a.findInstallation(ctx)
	if err != nil {
		return "", err
	}
	var grant struct {
		Token     string    `json:"token"`
		ExpiresAt time.Time `json:"expires_at"`
	}
	header, err := a.api.decode(ctx, rest.Request{
		What:   "get a token for the GitHub App's installation",
		Method: http.MethodPost,
		URL:    a.api.url("/app/installations/%d/access_tokens", installation),
	}, &grant)
	if err != nil {
		return "", err
	}
	a.token, a.renewAt = grant.Token, time.Now().Add(grant.ExpiresAt.Sub(rest.Date(header))-renewEarly)
	return a.token, nil
}

func (a *app) findInstallation(ctx context.Context) (id int64, err error) {
	if a.installation != 0 {
		return a.installation, nil
	}
	collections := []string{"repos"}
	if a.address.isOwner() {
		collections = []string{"orgs", "users"}
	}
	for _, collection := range collections {
		var found struct{ ID int64 }
		_, err := a.api.decode(ctx, rest.Request{What: "sign in as the GitHub App", URL: a.api.url("/%s/%s/installation", collection, a.address.name())}, &found)
		if !errors.Is(err, errRefused) {
			return found.ID, err
		}
	}
	return 0, errclass.Errorf(errRefused, "the GitHub App is not installed on %s: check url and app_id, or install the App there", a.address.name())
}
