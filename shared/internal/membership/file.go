package membership

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
)

const (
	// quietPeriod is how long a file must have been left alone. An export that has
	// got as far as the end of some line looks whole in every other way.
	quietPeriod = time.Second
	maxReads    = 5
)

// ReadFile is [ReadCSV] for a local file, which it reads again if it changes meanwhile.
// Its errors do not quote the path.
func ReadFile(ctx context.Context, path string) ([]access.Membership, error) {
	for range maxReads {
		before, err := os.Stat(path)
		if err != nil {
			return nil, unreadable(err)
		}
		if !before.Mode().IsRegular() {
			return nil, errors.New("the url is not a regular file; give the path of a CSV file")
		}
		select {
		case <-time.After(quietPeriod - max(time.Since(before.ModTime()), 0)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		memberships, readErr := readOnce(path)
		after, err := os.Stat(path)
		if err == nil && os.SameFile(before, after) && after.Size() == before.Size() && after.ModTime().Equal(before.ModTime()) {
			return memberships, readErr
		}
	}
	return nil, errors.New("the file is still being written; write it under another name, and then rename it")
}

func readOnce(path string) ([]access.Membership, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	return ReadCSV(file)
}

func unreadable(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("the file cannot be read (%w); check its permissions and its url, which is relative to the configuration", err)
}
