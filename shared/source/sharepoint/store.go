package sharepoint

import "github.com/tidemark-sync/tidemark/shared/kv"

// format is the version of everything stored: shelves, cursors and marks. A new
// one finds no mark it can read and empty shelves, and so lists afresh.
const format = "v1"

func shelfOf[T any](store kv.Store, name string) kv.Table[T] {
	return kv.NewTable[T](store, format+"-"+name)
}

// inOrder makes writes of which none may be durable before the one above it.
func inOrder(writes ...func() error) error {
	for _, write := range writes {
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}
