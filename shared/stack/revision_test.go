package stack_test

import (
	"strings"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/stack"
	"github.com/tidemark-sync/tidemark/shared/stack/stacktest"
)

func revisionOf(t *testing.T, f *stacktest.Function) (revision string) {
	t.Run(f.ID, func(t *testing.T) {
		for _, setting := range f.Environ {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
		}
		s, err := stack.FromEnvironment()
		if err != nil {
			t.Fatal(err)
		}
		configuration, err := s.Configuration([]byte("corpus: default"))
		if err != nil {
			t.Fatal(err)
		}
		revision = configuration.Revision
	})
	return revision
}

func TestEachDeploymentHasOneRevisionOfItsOwn(t *testing.T) {
	s := stacktest.Start(t, stacktest.Options{Parameters: map[string]string{"Targets": "true"}})
	seen := map[string]bool{"": true}
	for _, file := range []string{"corpus: a", "corpus: b", "corpus: a"} {
		s.Ship(file)
		configuration, err := connect(t, s).Config(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if seen[configuration.Revision] {
			t.Errorf("the revision %q is not new", configuration.Revision)
		}
		seen[configuration.Revision] = true
		for id, f := range s.Functions {
			if got := revisionOf(t, f); got != configuration.Revision {
				t.Errorf("%s has the revision %q, and the command %q", id, got, configuration.Revision)
			}
		}
	}
}

// CloudFormation publishes a version whenever a property changes. Otherwise a
// return to an earlier bucket would be a return to an earlier revision.
func TestAnotherBucketMakesAnotherVersionOfTheLayer(t *testing.T) {
	s := stacktest.Start(t, stacktest.Options{Parameters: map[string]string{"Bucket": "acme-docs"}})
	var layer struct{ Description string }
	if err := s.Properties("Configuration", &layer); err != nil || !strings.Contains(layer.Description, "acme-docs") {
		t.Errorf("the layer is described as %q, %v", layer.Description, err)
	}
}
