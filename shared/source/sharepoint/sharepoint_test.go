package sharepoint

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

// grantsTo gives each person a grant of their own.
func grantsTo(readers sourcetest.Readers) (grants []graphtest.Grant) {
	if readers.Public {
		return []graphtest.Grant{{Link: "anonymous"}}
	}
	for _, person := range readers.People {
		grants = append(grants, graphtest.User(person))
	}
	return append(grants, graphtest.SiteGroup(graphtest.Owners))
}

func (w *tenant) harness(permissions sourcetest.Permissions) sourcetest.Harness {
	w.useCertificate()
	w.options.TrustLinks = []string{"anonymous"}
	team := w.AddSite("/teams/x")
	team.SetGroup(graphtest.Members, graphtest.Group(entraID(1)))
	return sourcetest.Harness{
		Open:   func() source.Source { return w.open() },
		Put:    w.docs.Put,
		Remove: w.docs.Remove,
		Rename: func(from, to string) string {
			w.docs.Move(from, to)
			return w.docs.Key(to)
		},
		Permissions: permissions,
		Membership: sourcetest.Membership{
			Set: func(people ...string) string {
				w.SetGroup(entraID(1), people...)
				return groupOfSite(team, graphtest.Members)
			},
			Hide: func() { team.SetLocked(true) },
		},
	}
}

func TestConformance(t *testing.T) {
	for name, harness := range map[string]func(*testing.T) sourcetest.Harness{
		"hashes, shared by file": func(t *testing.T) sourcetest.Harness {
			w := newTenant(t, graphtest.Options{})
			return w.harness(sourcetest.Permissions{Share: func(name string, readers sourcetest.Readers) { w.docs.Share(name, grantsTo(readers)...) }})
		},
		"terse and untidy, shared by folder": func(t *testing.T) sourcetest.Harness {
			w := newTenant(t, graphtest.Options{NoHashes: true, NoDeltaPublication: true, Untidy: true, UnflaggedRevocations: true})
			w.env.Address = w.site.Address()
			return w.harness(sourcetest.Permissions{Share: func(name string, readers sourcetest.Readers) {
				folder, _, _ := strings.Cut(name, "/")
				w.docs.Share(folder, grantsTo(readers)...)
			}})
		},
		"shared by the site's group": func(t *testing.T) sourcetest.Harness {
			w := newTenant(t, graphtest.Options{})
			return w.harness(sourcetest.Permissions{
				Share: func(_ string, readers sourcetest.Readers) {
					w.SetGroup(entraID(2), readers.People...)
					w.site.SetGroup(graphtest.Owners, graphtest.Group(entraID(2)))
					w.docs.ShareFromSite(grantsTo(sourcetest.Readers{Public: readers.Public})...)
				},
				Wait: func() { w.Advance(time.Hour) },
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sourcetest.Run(t, harness)
		})
	}
}

// Each mistake is a wrong address or something else to make.
var mistakes = []struct {
	name, address string
	make          func(*tenant)
	kind          error
	words         string
}{
	{"tenant", "", func(w *tenant) { w.options.Tenant = "other.onmicrosoft.com" }, errclass.ErrAuth, "set tenant to the Directory"},
	{"client", "", func(w *tenant) { w.options.ClientID = "other" }, errclass.ErrAuth, "no app with this client_id"},
	{"secret", "", func(w *tenant) { w.options.ClientSecret = "wrong~client~secret" }, errclass.ErrAuth, "use the secret's Value"},
	{"certificate", "", func(w *tenant) { w.options.ClientSecret, w.options.Certificate = "", graphtest.Certificate() }, errclass.ErrAuth, "upload it"},
	{"token", "", func(w *tenant) { w.options.ClientSecret, w.options.Token = "", "stale" }, errclass.ErrAuth, "token has expired"},
	{"consent", "", func(w *tenant) { w.SetRoles() }, errclass.ErrAuth, "consent"},
	{"rights", "", func(w *tenant) { w.SetRoles("User.Read.All") }, errclass.ErrPermanent, "grant the app Sites.FullControl.All"},
	{"selection", "", func(w *tenant) { w.SetRoles("Sites.Selected") }, errclass.ErrPermanent, "grant it this site"},
	{"lock", "", func(w *tenant) { w.site.SetLocked(true) }, errclass.ErrPermanent, "locked"},
	{"host", "https://other.sharepoint.com/sites/hr", nil, errclass.ErrPermanent, "does not belong to this tenant"},
	{"site", acme + "/sites/x", nil, errclass.ErrPermanent, "no such site"},
	{"team", acme + "/teams/hr", nil, errclass.ErrPermanent, "no such site"},
	{"library", acme + "/sites/hr/Documents", nil, errclass.ErrPermanent, `its libraries are ["Shared Documents"]`},
	{"folder", acme + "/sites/hr/Shared Documents/x", nil, errclass.ErrPermanent, "no such folder"},
	{"file", acme + "/sites/hr/Shared Documents/a.txt", nil, errclass.ErrPermanent, "is a file"},
}

func TestMistakesNameCauseAndRemedy(t *testing.T) {
	for _, mistake := range mistakes {
		t.Run(mistake.name, func(t *testing.T) {
			w := newTenant(t, graphtest.Options{})
			if w.docs.Put("a.txt", "text"); mistake.address != "" {
				w.env.Address = mistake.address
			} else {
				mistake.make(w)
			}
			_, checked := w.open().Check(t.Context())
			for _, err := range []error{checked, w.failure()} {
				if wantError(t, err, mistake.words); !errors.Is(err, mistake.kind) {
					t.Errorf("%v is not %v", err, mistake.kind)
				}
			}
		})
	}
}

func TestCheckNamesTheMissingRight(t *testing.T) {
	for name, test := range map[string]struct {
		roles       []string
		certificate bool
		want        []string
	}{
		"everything":   {certificate: true},
		"secret":       {want: []string{"site groups", adviceRestriction}},
		"read only":    {roles: []string{"Sites.Read.All"}, want: []string{"Sites.FullControl.All"}},
		"no directory": {roles: []string{"Sites.FullControl.All"}, certificate: true, want: []string{"GroupMember.Read.All"}},
	} {
		w := newTenant(t, graphtest.Options{Roles: test.roles})
		if test.certificate {
			w.useCertificate()
		}
		advice, err := w.open().Check(t.Context())
		if err != nil || !slices.EqualFunc(advice, test.want, strings.Contains) {
			t.Errorf("%s: got %q, %v; want %q", name, advice, err, test.want)
		}
	}
}

func TestCertificatesAsPeopleKeepThem(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	w.useCertificate()
	text := w.options.Certificate
	if err := os.WriteFile(filepath.Join(w.env.Dir, "app.pem"), []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, w.options.Certificate = range []string{text, strings.ReplaceAll(text, "\n", `\n`), "app.pem"} {
		if err := w.failure(); err != nil {
			t.Errorf("%.20q: %v", w.options.Certificate, err)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	withoutKey, _, _ := strings.Cut(graphtest.Certificate(), "-----BEGIN PRIVATE")
	for words, options := range map[string]Options{
		"needs credentials":          {Tenant: "t", ClientID: "c"},
		"give the token alone":       {Token: "client~secret\nwrapped"},
		"only one of":                {Token: "t", ClientSecret: "client~secret"},
		"set tenant and client_id":   {ClientSecret: "client~secret"},
		"must be the directory ID":   {Tenant: "https://acme.sharepoint.com", ClientID: "c", ClientSecret: "client~secret"},
		"nor a file":                 {Tenant: "t", ClientID: "c", Certificate: "client~secret"},
		"unencrypted private key":    {Tenant: "t", ClientID: "c", Certificate: withoutKey},
		"must begin with https":      {Token: "t", Endpoint: "http://graph.example.com"},
		"must be an address":         {Token: "t", LoginEndpoint: "https://user:client~secret@login.example.com"},
		"organization and anonymous": {Token: "t", TrustLinks: []string{"all"}},
	} {
		_, err := options.Open(t.Context(), sourcetest.Env(t, "https://acme.sharepoint.com"))
		wantError(t, err, words)
	}
}

func TestSourcesOfOneAppShareHalfItsLimit(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	first := w.open().Traits()
	w.env.Address = "https://acme.sharepoint.com/teams/x"
	if second := w.open().Traits(); first.Budget != second.Budget || first.Place == second.Place || first.Budget.PerSecond*60 != 600 {
		t.Errorf("the traits are %+v and %+v", first, second)
	}
}
