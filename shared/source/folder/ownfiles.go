package folder

import (
	"path/filepath"

	"github.com/tidemark-sync/tidemark/shared/source"
)

// ownFile is a path under the root where one of [source.Env.OwnFiles] lies.
type ownFile struct{ path, reason string }

// leaveOutOwn takes both a file's name and, if that is a link, its target.
func (t *tree) leaveOutOwn(files []source.OwnFile, dir string) error {
	for _, file := range files {
		named, err := Path(file.Address, dir)
		if err != nil {
			continue // It names no file, which the reader of the groups reports.
		}
		parent, err := realPath(filepath.Dir(named))
		if err != nil {
			return err
		}
		target, err := realPath(named)
		if err != nil {
			return err
		}
		for _, path := range []string{filepath.Join(parent, filepath.Base(named)), target} {
			if _, inRoot := below(t.root, path); inRoot {
				t.own = append(t.own, ownFile{path, file.Reason})
			}
		}
	}
	return nil
}

// whyOwn returns "" unless a path is that of an own file.
func (t *tree) whyOwn(path string) string {
	for _, file := range t.own {
		if rest, under := below(file.path, path); under && rest == "" {
			return file.reason
		}
	}
	return ""
}
