package registry

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/secret"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// database is its own options, and is careless about what its errors quote.
type database struct {
	source.Source `yaml:"-"`
	Table         string `yaml:"table"`
	Token         string `yaml:"token" secret:"true"`
	address       string
}

func (d *database) Open(_ context.Context, env source.Env) (source.Source, error) {
	if d.address = env.Address; d.Table == "" {
		return nil, fmt.Errorf("no table for %s with %s", env.Address, d.Token)
	}
	return d, nil
}

func (*database) Traits() source.Traits { return source.Traits{NativeAccess: true} }

type bucket struct {
	source.Opener `yaml:"-"`
	Region        string `yaml:"region"`
}

func setUp(t *testing.T, fields string) (*Registry, *config.Config) {
	t.Helper()
	parsed, err := config.Parse([]byte("sources:\n  - {name: faq, "+fields+"}"), "")
	if err != nil {
		t.Fatal(err)
	}
	kind := func(name string, options func() source.Opener) source.Kind {
		return source.Kind{Name: name, Options: options, Matches: func(address string) bool { return config.Scheme(address) == name }}
	}
	registry := New(secret.NewResolver(secret.Options{Environment: true}))
	registry.kinds = []source.Kind{
		kind("bucket", func() source.Opener { return &bucket{} }),
		kind("db", func() source.Opener { return &database{} }),
	}
	return registry, parsed
}

func TestOpenReadsSecretsAfresh(t *testing.T) {
	registry, parsed := setUp(t, `url: "${DSN}", table: articles, token: "${TOKEN}"`)
	for _, value := range []string{"first", "second"} {
		t.Setenv("DSN", "db://"+value)
		t.Setenv("TOKEN", value)
		opened, err := registry.Open(t.Context(), parsed.Sources[0], source.Env{})
		if err != nil {
			t.Fatal(err)
		}
		if got, want := *opened.(*database), (database{Table: "articles", Token: value, address: "db://" + value}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestOpenGivesRedactedConfigurationErrors(t *testing.T) {
	for fields, want := range map[string]string{
		`url: "db://u:hunter2@h", token: swordfish`: "no table for db://u:***@h with ***",
		`url: "ftp://u:hunter2@h"`:                  "url: no kind of source reads this ftp:// address; the kinds are bucket, db",
		`url: "${TIDEMARK_UNSET}"`:                  "url: ${TIDEMARK_UNSET}: the environment variable is not set; export it first",
		`url: "db://h", tabel: a`:                   `unknown field "tabel"; did you mean "table"?`,
	} {
		registry, parsed := setUp(t, fields)
		_, err := registry.Open(t.Context(), parsed.Sources[0], source.Env{})
		if _, ok := errors.AsType[*config.Error](err); !ok || err.Error() != `line 2: source "faq": `+want {
			t.Errorf("%s: %v; want %s", fields, err, want)
		}
	}
}

func TestRulesAreRefusedWhereTheSourceHasItsOwnPermissions(t *testing.T) {
	registry, parsed := setUp(t, `url: "db://host", table: articles, access: [{path: "**", deny: ["group:guests"]}]`)
	_, err := registry.Open(t.Context(), parsed.Sources[0], source.Env{})
	if _, mistake := errors.AsType[*config.Error](err); !mistake || !strings.Contains(err.Error(), "permissions of its own") {
		t.Errorf("got %v", err)
	}
}

func TestValidateReadsNoSecret(t *testing.T) {
	for fields, valid := range map[string]bool{
		`url: "db://h", token: "${TIDEMARK_UNSET}"`:     true,
		`url: "db://h", region: a`:                      false,
		`url: "ftp://h"`:                                false,
		`url: "${TIDEMARK_UNSET}", region: a, table: b`: true,
		`url: "${TIDEMARK_UNSET}", regoin: a`:           false,
	} {
		registry, parsed := setUp(t, fields)
		if err := registry.Validate(parsed); (err == nil) != valid || err != nil && !strings.Contains(err.Error(), `source "faq"`) {
			t.Errorf("%s: %v", fields, err)
		}
	}
}
