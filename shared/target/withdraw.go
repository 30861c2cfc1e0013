package target

import "context"

// sealTries makes it unlikely that a transient error costs a document its parse.
const sealTries = 5

// withdraw hides a document whose update failed, so that neither its earlier
// readers nor its earlier body outlive the failure. The next attempt restores it.
func (s *sender) withdraw(ctx context.Context, j *job) error {
	sealed, err := s.seal(ctx, j)
	if err == nil && !sealed {
		err = s.remove(ctx, j)
	}
	if err != nil {
		return err
	}
	j.record.Access = j.access
	return nil
}

// seal reports whether the target has the right body, and now shows it to no one.
// Its only error is a Retry-After.
func (s *sender) seal(ctx context.Context, j *job) (bool, error) {
	sealer, ok := s.connection.Driver.(Sealer)
	if !ok || !j.record.Copy.Matches(j.event) {
		return false, nil
	}
	for range sealTries {
		err := sealer.Seal(ctx, j.record.Copy)
		if err == nil || retryAfter(err) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

func (s *sender) remove(ctx context.Context, j *job) error {
	j.record.Present, j.first, j.repeat = false, false, false
	j.record.Told++
	if err := s.opt.Ledger.WriteEntries(ctx, s.records, NewNote(j.id, j.record)); err != nil {
		return err
	}
	if err := s.apply(ctx, []*job{j}); err != nil {
		return err
	}
	j.record.Copy = Copy{}
	return nil
}
