package rest

// AllPages returns every item of a paged list. It calls read with first, and then
// with each cursor or link that read returns, until one is empty.
func AllPages[T any](first string, read func(cursor string) (items []T, next string, err error)) ([]T, error) {
	var all []T
	for cursor := first; ; {
		items, next, err := read(cursor)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if next == "" {
			return all, nil
		}
		cursor = next
	}
}
