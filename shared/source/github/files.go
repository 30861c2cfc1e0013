package github

import (
	"context"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

// snapshot is some files of a repository at one commit.
type snapshot struct {
	repo repository
	// diskUsage is the repository's size in bytes, history included.
	diskUsage      int64
	branch, commit string
	wanted         []wantedFile
}

type wantedFile struct {
	file
	key    key
	binary bool
}

// getFiles visits files of one repository as they are at the head of the branch.
func (s *Source) getFiles(ctx context.Context, repo repository, keys []key, bodies bool, visit visitor) error {
	var snapshots []snapshot
	if err := inChunks(ctx, keys, func(ctx context.Context, keys []key) error {
		found, err := s.findFiles(ctx, repo, keys, visit)
		if len(found.wanted) > 0 {
			snapshots = append(snapshots, found)
		}
		return err
	}, visit.fail); err != nil {
		return err
	}
	for _, found := range snapshots {
		d := download{source: s, snapshot: found, visit: visit}
		if bodies {
			if err := d.run(ctx); err != nil {
				return err
			}
			continue
		}
		for _, f := range found.wanted {
			d.open(f, nil)
		}
	}
	return nil
}

// findFiles looks paths up in one query, and fails those that are not files.
func (s *Source) findFiles(ctx context.Context, surveyed repository, keys []key, visit visitor) (snapshot, error) {
	var data struct {
		Node *struct {
			repository
			DiskUsage int64
			Head      *branch
			Files     *struct {
				Target map[string]*struct {
					Mode, Size int64
					OID        string
					Object     struct{ IsBinary bool }
				}
			}
		}
	}
	q := &query{what: "look up the files of " + surveyed.FullName, fragments: "fragment entry on TreeEntry { mode oid size object { ... on Blob { isBinary } } }"}
	entries := aliased(keys, func(k key) string { return "file(path: " + q.variable("String!", k.name) + ") { ...entry }" })
	r, err := s.api.query(ctx, q, q.node(surveyed.NodeID, "Repository", repositoryFields+" diskUsage head: "+s.branchField(q, "oid")+" files: "+s.branchField(q, entries)), &data)
	if err != nil {
		return snapshot{}, err
	}
	repo := data.Node
	if repo == nil || repo.Head == nil || repo.Files == nil {
		if repo == nil || len(r.Errors) > 0 {
			return snapshot{}, r.whyHidden()
		}
		if err := s.missingBranch(repo.repository); err != nil {
			return snapshot{}, err
		}
		return snapshot{}, errclass.Errorf(errclass.ErrNotFound, "%s has no files on that branch", repo.FullName)
	}

	found := snapshot{repo: s.withSurveyedVisibility(surveyed, repo.repository), diskUsage: repo.DiskUsage << 10, branch: repo.Head.Name, commit: repo.Head.Target.OID}
	for i, k := range keys {
		path := []string{"node", "files", "target", alias(i)}
		switch entry := repo.Files.Target[alias(i)]; {
		case entry == nil && (repo.Files.Target == nil || r.errorAt(path...) != nil):
			visit.fail(k, r.whyNull(path...))
		case entry == nil || !isRegular(entry.Mode):
			visit.fail(k, errclass.Errorf(errclass.ErrNotFound, "%s has no file %q", repo.FullName, k.name))
		default:
			found.wanted = append(found.wanted, wantedFile{file{k.name, entry.OID, entry.Size}, k, entry.Object.IsBinary})
		}
	}
	return found, nil
}
