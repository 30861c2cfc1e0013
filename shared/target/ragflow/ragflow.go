// Package ragflow keeps a RAGFlow dataset equal to the corpus.
//
// RAGFlow chooses its own IDs, and an upload that is repeated makes a second
// document. So a document is uploaded under a provisional name, and gets its real
// one only once its ID is recorded. Whatever keeps a provisional name was lost in
// a crash, and is deleted.
package ragflow

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/target"
)

// Kind is the RAGFlow target.
var Kind = target.NewKind[options]("ragflow").WithImports()

type options struct {
	URL string `yaml:"url"`
	Key string `yaml:"api_key" secret:"true"`
	// Dataset is by default the corpus, which it is after an import.
	Dataset string `yaml:"dataset"`
}

// sniffBytes is as much as tells text from other data.
const sniffBytes = 512

var datasetID = regexp.MustCompile(`^[0-9a-f]{32}$`)

func (o options) Open(_ context.Context, env target.Env) (target.Driver, error) {
	address, err := rest.ParseURL(o.URL)
	if err != nil {
		return nil, err
	}
	address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/api/v1") + "/api/v1"
	dataset := strings.ToLower(strings.TrimSpace(cmp.Or(o.Dataset, env.Config.Corpus)))
	if !datasetID.MatchString(dataset) {
		return nil, errors.New("dataset: give the dataset's ID, the 32 hexadecimal digits in the address of its page")
	}
	key := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(o.Key), "Bearer "))
	if key == "" {
		return nil, errors.New("api_key: give an API key of the dataset's owner")
	}
	return &driver{
		client: newClient(address, dataset, key), bodies: env.Bodies, name: env.Name, enforcesACL: env.EnforcesACL,
		provisional: "tidemark-upload-" + identity.OfFields(env.Config.Corpus, env.Name).String()[:8] + "-",
	}, nil
}

type driver struct {
	client      *client
	bodies      change.Bodies
	name        string
	enforcesACL bool
	// provisional begins the names of this target's uploads, and no other's.
	provisional string
}

func (d *driver) Traits() target.Traits {
	traits := target.Traits{Place: d.client.dataset, Store: d.client.dataset, Batch: 1, Parallel: 4, Moves: true}
	if d.enforcesACL {
		traits.Format = aclFormat
	}
	return traits
}

func (d *driver) Probe(ctx context.Context) error { return d.client.probe(ctx) }

func (d *driver) Apply(ctx context.Context, changes []target.Change) error {
	c := changes[0]
	doc, err := d.keep(ctx, c)
	if err != nil || c.Event.Type == change.Deleted {
		return err
	}
	if doc == nil {
		if doc, err = d.add(ctx, c.Event); err != nil {
			return err
		}
		if err := c.Save(ctx, target.Copy{Ref: doc.ID, Hash: c.Event.Content.Hash}); err != nil {
			return err
		}
	}
	if err := d.avoidTableMethod(ctx, doc); err != nil {
		return err
	}
	unlabelled := d.label(ctx, doc, c.Event)
	if unlabelled != nil && !errors.Is(unlabelled, target.ErrIncomplete) {
		return unlabelled
	}
	if doc.Run == unparsed || doc.Run == failed && c.Unsure {
		return cmp.Or(d.client.parse(ctx, doc.ID), unlabelled)
	}
	return unlabelled
}

// Hide implements [target.Hider].
func (d *driver) Hide(ctx context.Context, held target.Copy) error {
	return d.client.update(ctx, held.Ref, patch{Metadata: aclFields(&access.ACL{})})
}

// avoidTableMethod keeps a table's columns from replacing the fields of the same
// name, with which its author, or chance, would decide who reads it.
func (d *driver) avoidTableMethod(ctx context.Context, doc *document) error {
	if !d.takesColumns(doc) {
		return nil
	}
	doc.Run = unparsed
	return d.client.update(ctx, doc.ID, patch{Method: generalMethod})
}

func (d *driver) takesColumns(doc *document) bool {
	return d.enforcesACL && strings.EqualFold(doc.Method, tableMethod) && doc.Pipeline == ""
}

// keep returns the document that RAGFlow has, if it can stay. Otherwise it removes it.
func (d *driver) keep(ctx context.Context, c target.Change) (*document, error) {
	if c.Held.Ref == "" {
		return nil, nil
	}
	if c.Event.Type != change.Deleted && !c.Event.Reindex && c.Held.Matches(c.Event) {
		doc, err := d.client.find(ctx, c.Held.Ref)
		if err != nil || doc == nil {
			return nil, err
		}
		// RAGFlow chooses a parser by the extension, and lets no rename change it.
		_, fits := suffixOf(doc.Name, c.Event)
		// A parse that is under way would write its columns, whatever the method is by then.
		if fits && (doc.Run != parsing || !d.takesColumns(doc)) {
			return doc, nil
		}
	}
	return nil, d.client.remove(ctx, c.Held.Ref)
}

// add uploads a body. Text of a type that RAGFlow refuses goes as a .txt file.
func (d *driver) add(ctx context.Context, event change.Event) (*document, error) {
	doc, isText, err := d.addAs(ctx, event, extension(event))
	if unsupported(err) && isText {
		doc, _, err = d.addAs(ctx, event, extension(event)+asText)
	}
	if unsupported(err) {
		return nil, errclass.Errorf(target.ErrRejected, "RAGFlow does not take this type of file (%s)", event.Content.Type)
	}
	return doc, err
}

func (d *driver) addAs(ctx context.Context, event change.Event, suffix string) (_ *document, isText bool, _ error) {
	file, err := event.Content.Open(ctx, d.bodies)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	body := bufio.NewReader(file)
	head, err := body.Peek(sniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	isText = strings.HasPrefix(http.DetectContentType(head), "text/")
	doc, err := d.client.upload(ctx, d.provisional+event.ID+suffix, body, event.Content.Size)
	return doc, isText, err
}

// unsupported goes by the message, since the code is that of any server error.
func unsupported(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && strings.Contains(r.Message, "has not been supported")
}

// label sets a document's name and metadata. After [target.ErrIncomplete] the
// document has all but the source's own metadata, or admits no one.
func (d *driver) label(ctx context.Context, doc *document, event change.Event) error {
	refused := d.labelAs(ctx, doc, event)
	if denied := len(event.ACL.Deny); refused == nil && d.enforcesACL && denied > denyFields {
		return errclass.Errorf(target.ErrIncomplete, "no one can find it: it denies %d principals, and RAGFlow can be given %d; deny one group that holds them", denied, denyFields)
	}
	if !hasCode(refused, codeData) || len(event.Metadata) == 0 {
		return refused
	}
	// Elasticsearch fixes a field's type by its first value. One that does not fit
	// must not keep back the document, or its ACL.
	event.Metadata = nil
	if err := d.labelAs(ctx, doc, event); err != nil {
		return err
	}
	return errclass.Errorf(target.ErrIncomplete, "indexed without the source's metadata, in which a field may hold dates in one document and text in another: %w", refused)
}

func (d *driver) labelAs(ctx context.Context, doc *document, event change.Event) error {
	suffix, _ := suffixOf(doc.Name, event)
	err := d.client.update(ctx, doc.ID, patch{Name: nameOf(event, "", suffix), Metadata: metadataOf(event)})
	if hasCode(err, codeData) {
		// Names are unique in a dataset, and folders are not part of them.
		err = d.client.update(ctx, doc.ID, patch{Name: nameOf(event, " ("+event.ID[:8]+")", suffix), Metadata: metadataOf(event)})
	}
	return err
}

func (d *driver) FollowUp(ctx context.Context) (target.Progress, error) {
	if err := d.removeUnfinishedUploads(ctx); err != nil {
		return target.Progress{}, err
	}
	running, err := d.client.list(ctx, "run", parsing, 1)
	if err != nil {
		return target.Progress{}, err
	}
	failures, err := d.client.list(ctx, "run", failed, target.MaxProblems)
	progress := target.Progress{Rejected: failures.Total}
	if running.Total > 0 {
		progress.Activity = fmt.Sprintf("documents being parsed: %d", running.Total)
	}
	for _, doc := range failures.Documents {
		log := strings.Split(strings.TrimSpace(doc.Progress), "\n")
		progress.Problems = append(progress.Problems, target.Problem{
			ID: doc.Metadata.ID, Cause: fmt.Sprintf("RAGFlow failed to parse %q: %s", doc.Name, log[len(log)-1]),
			Next: "fix that in RAGFlow and parse it there, or run `tidemark replay --target " + d.name + "`",
		})
	}
	return progress, err
}

// removeUnfinishedUploads deletes what a crash left behind. No upload is under way meanwhile, and one
// that was recorded is missed and uploaded again.
func (d *driver) removeUnfinishedUploads(ctx context.Context) error {
	for more := true; more; {
		found, err := d.client.list(ctx, "keywords", d.provisional, maxPage)
		if err != nil {
			return err
		}
		more = false
		for _, doc := range found.Documents {
			if strings.HasPrefix(doc.Name, d.provisional) && doc.Metadata.ID == "" {
				if err := d.client.remove(ctx, doc.ID); err != nil {
					return err
				}
				more = found.Total > len(found.Documents)
			}
		}
	}
	return nil
}
