package target

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/secret"
)

// Opener is a struct whose `yaml` tags are the fields that a kind of target
// adds to the configuration.
type Opener interface {
	// Open validates the fields and makes no request. Its errors never quote a secret.
	Open(ctx context.Context, env Env) (Driver, error)
}

// Kind is one type of target, as package registry lists it.
type Kind struct {
	Name string
	// own is an empty Opener.
	own    Opener
	decode func(context.Context, config.Options, *secret.Resolver) (settings, Opener, error)
}

// settings are the fields that every target has.
type settings struct {
	Audience    []audienceMember `yaml:"audience"`
	EnforcesACL bool             `yaml:"enforces_acl"`
	Scope       scope            `yaml:",inline"`
}

type scope struct {
	Sources []string `yaml:"sources"`
}

// NewKind returns the kind of target whose fields are those of O.
func NewKind[O Opener](name string) Kind {
	decode := func(ctx context.Context, options config.Options, secrets *secret.Resolver) (settings, Opener, error) {
		var fields struct {
			Common settings `yaml:",inline"`
			Own    O        `yaml:",inline"`
		}
		err := options.Decode(ctx, &fields, secrets)
		return fields.Common, fields.Own, err
	}
	return Kind{Name: name, own: *new(O), decode: decode}
}

var errNoAudience = errors.New("say who reads this target: `audience: public`, or a list such as `audience: [group:staff]`; " +
	"or write `enforces_acl: true` if every query to it is filtered by the documents' ACLs")

// Validate refuses unknown types and fields, and a target that does not say who
// reads it. It reads no secret. Its errors are *config.Error.
func Validate(kinds []Kind, configuration *config.Config) error {
	for _, entry := range configuration.Targets {
		if _, err := kindOf(kinds, entry); err != nil {
			return err
		}
	}
	return nil
}

func kindOf(kinds []Kind, entry config.Target) (Kind, error) {
	i := slices.IndexFunc(kinds, func(kind Kind) bool { return kind.Name == entry.Type })
	if i < 0 {
		var names []string
		for _, kind := range kinds {
			names = append(names, kind.Name)
		}
		return Kind{}, entry.Options.Errorf("unknown type; the types are %s", strings.Join(names, ", "))
	}
	if err := entry.Options.Check(kinds[i].own, settings{}); err != nil {
		return Kind{}, err
	}
	// Values are read together with secrets, but names can be judged now.
	if entry.Options.Check(kinds[i].own, scope{}) == nil {
		return Kind{}, entry.Options.Errorf("%w", errNoAudience)
	}
	return kinds[i], nil
}

// connection is a target's configuration with its secrets read.
type connection struct {
	settings
	Driver
	// reached says that a probe has succeeded.
	reached bool
	// overlap says that another target's readers see these documents too. They
	// have been added to the audience, so that what they may not see is removed.
	overlap error
}

func (t *Target) connect(ctx context.Context) (*connection, error) {
	ours, err := t.open(ctx, t.entry)
	if err != nil || ours.Traits().Store == "" || slices.Contains(ours.Audience, everyone) {
		return ours, err
	}
	configured := ours.settings
	for _, entry := range t.opt.Config.Targets {
		if entry.Type != t.entry.Type || entry.Name == t.Name() {
			continue
		}
		// One that cannot be opened says so itself, and must not hold this one up.
		theirs, err := t.open(ctx, entry)
		if err == nil && strings.HasPrefix(ours.Traits().Store, theirs.Traits().Store) && !configured.hasReadersOf(theirs.settings) {
			ours.Audience = slices.Concat(ours.Audience, theirs.Audience)
			ours.overlap = t.entry.Options.Errorf("target %q, which has other readers, indexes these documents too, so only those for both are kept; "+
				"give each a dataset or folder of its own, and not one inside the other", entry.Name)
		}
	}
	return ours, nil
}

func (s settings) hasReadersOf(other settings) bool {
	return slices.Equal(slices.Sorted(slices.Values(s.Audience)), slices.Sorted(slices.Values(other.Audience)))
}

func (t *Target) open(ctx context.Context, entry config.Target) (*connection, error) {
	common, own, err := t.kind.decode(ctx, entry.Options, t.opt.Secrets)
	if err != nil {
		return nil, err
	}
	if len(common.Audience) == 0 && !common.EnforcesACL {
		return nil, entry.Options.Errorf("%w", errNoAudience)
	}
	for i, name := range common.Scope.Sources {
		// A slip here would empty the target.
		if !slices.ContainsFunc(t.opt.Config.Sources, func(s config.Source) bool { return s.Name == name }) {
			return nil, entry.Options.Errorf("item %d of sources is not the name of a configured source", i+1)
		}
	}
	driver, err := own.Open(ctx, Env{
		Name: entry.Name, Config: t.opt.Config, Bodies: t.opt.Corpus, Notes: t.opt.Ledger, Now: t.opt.Now,
		Unfiltered: len(common.Audience)+len(common.Scope.Sources) == 0, EnforcesACL: common.EnforcesACL,
	})
	if err != nil {
		return nil, entry.Options.Errorf("%w", err)
	}
	return &connection{settings: common, Driver: driver}, nil
}
