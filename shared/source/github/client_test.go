package github

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/github/githubtest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

func TestLimitsPauseTheBudgetAndTheRequestIsRepeated(t *testing.T) {
	const secondary = "You have exceeded a secondary rate limit."
	for name, test := range map[string]struct {
		endpoint            string
		status              int
		retryAfter, message string
		want                time.Duration
	}{
		"403 with a wait":    {githubtest.GetTree, http.StatusForbidden, "120", "Slow down", 2 * time.Minute},
		"429 with a wait":    {githubtest.Query, http.StatusTooManyRequests, "7", secondary, 7 * time.Second},
		"403 without a wait": {githubtest.Query, http.StatusForbidden, "", secondary, time.Minute},
		"429 without a wait": {githubtest.GetTree, http.StatusTooManyRequests, "", "", time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, repositoryURL, githubtest.Options{})
			f.repo.Put("a.md", "text")
			f.answer(test.endpoint, 1, func(w http.ResponseWriter) {
				w.Header().Set("Retry-After", test.retryAfter)
				githubtest.Refuse(w, test.status, test.message)
			})
			f.wantPaths(f.list(), "a.md")
			if pauses := f.gate().Pauses(); !cmp.Equal(pauses, []time.Duration{test.want}) {
				t.Errorf("pauses: %v", pauses)
			}
		})
	}
}

func TestAnExhaustedQuotaWaitsForItsResetAndResumes(t *testing.T) {
	for _, quota := range []string{"REST", "GraphQL"} {
		t.Run(quota, func(t *testing.T) {
			f := newFixture(t, repositoryURL, githubtest.Options{HourlyQuota: 3, TreeLimit: 6})
			f.pages = pageSizes{repositories: 1, threads: 1, files: 1}
			for n := range 5 {
				if quota == "REST" {
					f.repo.Put(fmt.Sprint(n, "/a.md"), fmt.Sprint(n))
				} else {
					f.repo.OpenIssue("ada", "Title", "")
				}
			}
			s, listed, waits := f.open(), 0, 0
			for request := (source.ListRequest{}); ; {
				page, err := s.ListKeys(t.Context(), request)
				if throttled, ok := errors.AsType[*errclass.ThrottledError](err); ok && throttled.Wait == time.Hour+time.Second {
					f.Advance(throttled.Wait)
					waits++
					continue
				} else if err != nil || len(page.Gaps) > 0 {
					t.Fatal(err, page.Gaps)
				}
				if listed, request.Cursor = listed+len(page.Records), page.Cursor; page.Cursor == "" {
					break
				}
			}
			if listed != 5 || waits == 0 {
				t.Errorf("listed %d records with %d waits", listed, waits)
			}
		})
	}
}

func TestTheBudgetIsChargedWhatGitHubCharges(t *testing.T) {
	f := newFixture(t, ownerURL, githubtest.Options{})
	for n := range 30 {
		f.Create(fmt.Sprint("acme/r", n)).Configure(private("ada"))
	}
	for n := range 100 {
		f.repo.Put(fmt.Sprint(n, ".bin"), fmt.Sprint("\x00", n))
		f.repo.OpenIssue("ada", "Title", "")
		f.repo.OpenPull("ada", "Title", "").Review("lin", "APPROVED", "")
	}
	f.read(keysOf(f.list())...)
	if _, err := f.groups(); err != nil {
		t.Fatal(err)
	}
	if charged := f.Usage().Quota; f.gate().Spent() != charged {
		t.Errorf("drew %d from the budget, but GitHub charged %d", f.gate().Spent(), charged)
	}
}

func TestAWrongPlaceOrTokenIsAFailureThatSaysSo(t *testing.T) {
	website := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }))
	t.Cleanup(website.Close)
	for want, test := range map[string]struct {
		spoil func(*fixture)
		kind  error
	}{
		"Could not resolve to a Repository with the name 'acme/apj'": {func(f *fixture) { f.env.Address = ownerURL + "/apj" }, errclass.ErrPermanent},
		"no such user or organisation":                               {func(f *fixture) { f.env.Address = ownerURL + "x" }, errclass.ErrPermanent},
		"does not serve GitHub's API there":                          {func(f *fixture) { f.options.Endpoint += "/v4" }, errclass.ErrPermanent},
		"have not expired":                                           {func(f *fixture) { f.AcceptToken(false) }, errclass.ErrAuth},
		"not GitHub's JSON":                                          {func(f *fixture) { f.options.Endpoint = website.URL }, nil},
		"not one of this GitHub source":                              {func(f *fixture) { f.mark = "2026-06-01" }, errclass.ErrCursorExpired},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t, repositoryURL, githubtest.Options{})
			test.spoil(f)
			err := f.listError()
			if !says(err, want) || says(err, githubtest.Token) || test.kind != nil && !errors.Is(err, test.kind) || errors.Is(err, errclass.ErrNotFound) {
				t.Errorf("got %v", err)
			}
		})
	}
}

var appKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

func newAppFixture(t *testing.T, address string, limits githubtest.Options) *fixture {
	f := newFixture(t, address, limits)
	f.repo.Put("a.md", "text")
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())})
	f.options = Options{Endpoint: f.URL, AppID: githubtest.AppID, PrivateKey: strings.ReplaceAll(string(key), "\n", `\n`)}
	return f
}

func TestAnAppFindsItsInstallationAndKeepsItsToken(t *testing.T) {
	for _, address := range []string{repositoryURL, ownerURL} {
		t.Run(address, func(t *testing.T) {
			f := newAppFixture(t, address, githubtest.Options{})
			f.InstallApp("other", &appKey().PublicKey)
			if err := f.listError(); !says(err, "not installed on acme") {
				t.Errorf("before it is installed: %v", err)
			}
			f.InstallApp("acme", &appKey().PublicKey)
			f.repo.Rename("acme/renamed")
			f.Usage()
			if listing, used := f.list(), f.Usage(); len(listing.Records) != 1 || used.ByEndpoint[githubtest.CreateToken] != 1 {
				t.Errorf("listed %+v with %+v", listing, used)
			}
		})
	}
}

func TestAnAppRenewsATokenThatIsAboutToExpire(t *testing.T) {
	f := newAppFixture(t, repositoryURL, githubtest.Options{})
	f.options.InstallationID = fmt.Sprint(f.InstallApp("acme", &appKey().PublicKey))
	f.answer(githubtest.CreateToken, 1, func(w http.ResponseWriter) {
		issued, _ := http.ParseTime(w.Header().Get("Date"))
		fmt.Fprintf(w, `{"token": %q, "expires_at": %q}`, githubtest.Token, timeText(issued.Add(time.Minute)))
	})
	f.wantPaths(sourcetest.List(t, f.open(), ""), "a.md")
	if used := f.Usage().ByEndpoint; used[githubtest.CreateToken] != 2 || used[githubtest.FindInstallation] != 0 {
		t.Errorf("requests: %v", used)
	}

	f.options.AppID = "1"
	if err := f.listError(); !errors.Is(err, errclass.ErrAuth) {
		t.Errorf("with another App's ID: %v", err)
	}
}
