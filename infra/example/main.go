// Command example keeps an SQLite full-text index in step with the local feed,
// and answers a query as a given user:
//
//	go run ./infra/example -as sam@example.com parental leave
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/access"
)

func main() {
	out := flag.String("out", ".tidemark", "the output folder of tidemark sync")
	user := flag.String("as", "", "the `user` who asks; without one, only public documents are found")
	words, err := parseAnywhere(flag.CommandLine, os.Args[1:])
	if err == nil {
		err = run(context.Background(), *out, *user, words, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "example:", err)
		os.Exit(1)
	}
}

// parseAnywhere returns the words among args. Unlike [flag.Parse], it also takes flags after a word, until --.
func parseAnywhere(flags *flag.FlagSet, args []string) (words []string, _ error) {
	var literal []string
	if i := slices.Index(args, "--"); i >= 0 {
		args, literal = args[:i], args[i+1:]
	}
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		if flags.NArg() == 0 {
			return append(words, literal...), nil
		}
		words, args = append(words, flags.Arg(0)), flags.Args()[1:]
	}
}

func run(ctx context.Context, out, user string, words []string, stdout io.Writer) error {
	if _, err := os.Stat(filepath.Join(out, "changes.jsonl")); err != nil {
		return fmt.Errorf("%w; run tidemark sync first, or give -out", err)
	}
	index, err := openIndex(ctx, out)
	if err != nil {
		return err
	}
	defer index.db.Close()
	done, err := index.catchUp(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintln(stdout, done)
	if len(words) == 0 {
		return nil
	}
	principals, err := principalsOf(out, user)
	if err != nil {
		return err
	}
	hits, err := index.search(ctx, words, principals)
	fmt.Fprintf(stdout, "found %d\n", len(hits))
	for _, hit := range hits {
		fmt.Fprintf(stdout, "%q: %q\n", hit.path, hit.excerpt)
	}
	return err
}

// principalsOf returns the user and their groups. Groups are read for each
// query, so a change of membership needs no change to the index.
func principalsOf(out, user string) ([]string, error) {
	if user == "" {
		return nil, nil
	}
	files, err := os.ReadDir(filepath.Join(out, "groups"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var directory access.Directory
	for _, entry := range files {
		file, err := os.Open(filepath.Join(out, "groups", entry.Name()))
		if err == nil {
			err = errors.Join(directory.Load(file), file.Close())
		}
		if err != nil {
			return nil, err
		}
	}
	return directory.Principals(access.User(strings.TrimPrefix(user, "user:"))), nil
}
