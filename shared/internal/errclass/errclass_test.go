package errclass_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

func TestATypedErrorKeepsItsTextAndItsCause(t *testing.T) {
	err := fmt.Errorf("docs: %w", errclass.Errorf(errclass.ErrAuth, "renew the token: %w", io.EOF))
	if err.Error() != "docs: renew the token: EOF" || !errors.Is(err, errclass.ErrAuth) || !errors.Is(err, io.EOF) || errors.Is(err, errclass.ErrPermanent) {
		t.Errorf("got %v", err)
	}
}
