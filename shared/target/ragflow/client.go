package ragflow

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"time"

	"github.com/tidemark-sync/tidemark/shared/target"
)

const (
	// maxPage is the most documents that RAGFlow lists at once.
	maxPage        = 100
	maxAnswerBytes = 32 << 20
	// answerLimit is for every request but an upload.
	answerLimit = 2 * time.Minute
)

// RAGFlow's codes, which it sends with HTTP 200.
const (
	codeArgument       = 101
	codeData           = 102
	codeAuthentication = 109
)

// The states of a document's parsing.
const (
	unparsed = "UNSTART"
	parsing  = "RUNNING"
	failed   = "FAIL"
)

// Chunk methods.
const (
	tableMethod   = "table"
	generalMethod = "naive"
)

// client calls the API of one dataset.
type client struct {
	// api ends in /api/v1.
	api     *url.URL
	dataset string
	key     string
}

type document struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Run      string `json:"run"`
	Progress string `json:"progress_msg"`
	Method   string `json:"chunk_method"`
	// Pipeline, if there is one, parses in place of Method.
	Pipeline string `json:"pipeline_id"`
	Metadata struct {
		ID string `json:"tidemark_id"`
	} `json:"meta_fields"`
}

// refusal is an answer whose code is not zero.
type refusal struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string {
	return fmt.Sprintf("RAGFlow answered code %d: %s", r.Code, r.Message)
}

func hasCode(err error, code int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.Code == code
}

func (c *client) at(path ...string) *url.URL {
	return c.api.JoinPath("datasets", c.dataset).JoinPath(path...)
}

// call sends a request and returns the data of its answer.
func (c *client) call(request *http.Request) (json.RawMessage, error) {
	request.Header.Set("Authorization", "Bearer "+c.key)
	response, err := target.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Code    *int            `json:"code"`
		Message string          `json:"message"`
		Data    json.RawMessage `json:"data"`
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	isAPI := json.Unmarshal(text, &answer) == nil && answer.Code != nil
	switch status := response.StatusCode; {
	case err != nil:
		return nil, fmt.Errorf("read RAGFlow's answer: %w", err)
	case status == http.StatusUnauthorized || isAPI && *answer.Code == codeAuthentication:
		return nil, errors.New("RAGFlow refused the API key; set api_key to one of the dataset's owner")
	case status == http.StatusRequestEntityTooLarge:
		return nil, errors.New("RAGFlow answered HTTP 413; raise its MAX_CONTENT_LENGTH, and the limit of any proxy before it")
	case isAPI && *answer.Code != 0:
		return nil, &refusal{*answer.Code, answer.Message}
	case !isAPI || status != http.StatusOK:
		return nil, fmt.Errorf("%s answered HTTP %d, and not as RAGFlow's API does; check url, and that RAGFlow is running", c.api.Host, status)
	}
	return answer.Data, nil
}

// send makes a request whose answer matters only if it is a refusal.
func send[T any](ctx context.Context, c *client, method string, address *url.URL, fields T) error {
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	_, err = c.call(request)
	return err
}

type listing struct {
	Documents []document `json:"docs"`
	Total     int        `json:"total"`
}

// list returns the first documents that have a value for one of RAGFlow's filters.
func (c *client) list(ctx context.Context, filter, value string, size int) (found listing, _ error) {
	address := c.at("documents")
	address.RawQuery = url.Values{filter: {value}, "page_size": {fmt.Sprint(size)}}.Encode()
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return found, err
	}
	data, err := c.call(request)
	if err != nil {
		return found, err
	}
	return found, json.Unmarshal(data, &found)
}

func (c *client) probe(ctx context.Context) error {
	_, err := c.list(ctx, "page", "1", 1)
	if hasCode(err, codeData) {
		return fmt.Errorf("%w; dataset is the ID in the dataset's address, and api_key must be its owner's", err)
	}
	return err
}

// find returns nil if the dataset has no such document.
func (c *client) find(ctx context.Context, id string) (*document, error) {
	found, err := c.list(ctx, "id", id, 1)
	if hasCode(err, codeData) {
		// The code is the same for a dataset that we may not see.
		return nil, c.probe(ctx)
	}
	if err != nil || len(found.Documents) == 0 {
		return nil, err
	}
	return &found.Documents[0], nil
}

// remove succeeds if the document is not there. It takes one, since one unknown
// ID fails a batch, and none at all may mean every document.
func (c *client) remove(ctx context.Context, id string) error {
	refused := send(ctx, c, http.MethodDelete, c.at("documents"), map[string][]string{"ids": {id}})
	if hasCode(refused, codeData) {
		if left, err := c.find(ctx, id); left == nil {
			return err
		}
	}
	return refused
}

// upload streams a body. An error from it cuts the request short, so RAGFlow keeps nothing.
func (c *client) upload(ctx context.Context, name string, body io.Reader, size int64) (*document, error) {
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame)
	_, _ = form.CreateFormFile("file", name) // A buffer takes everything.
	head := frame.Len()
	_ = form.Close()
	whole := io.MultiReader(bytes.NewReader(frame.Bytes()[:head]), body, bytes.NewReader(frame.Bytes()[head:]))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.at("documents").String(), whole)
	if err != nil {
		return nil, err
	}
	request.ContentLength = int64(frame.Len()) + size
	request.Header.Set("Content-Type", form.FormDataContentType())
	data, err := c.call(request)
	if err != nil {
		return nil, err
	}
	var created []document
	if json.Unmarshal(data, &created) != nil || len(created) != 1 || created[0].ID == "" {
		return nil, errors.New("RAGFlow's answer to an upload names no document")
	}
	return &created[0], nil
}

// patch leaves alone what it does not give.
type patch struct {
	Name     string   `json:"name,omitempty"`
	Metadata metadata `json:"meta_fields,omitempty"`
	// Another Method discards the document's chunks.
	Method string `json:"chunk_method,omitempty"`
}

func (c *client) update(ctx context.Context, id string, fields patch) error {
	return send(ctx, c, http.MethodPatch, c.at("documents", id), fields)
}

func (c *client) parse(ctx context.Context, id string) error {
	err := send(ctx, c, http.MethodPost, c.at("chunks"), map[string][]string{"document_ids": {id}})
	if !hasCode(err, codeArgument) {
		return err
	}
	// The dataset has an ingestion pipeline.
	return send(ctx, c, http.MethodPost, c.api.JoinPath("documents", "ingest"), struct {
		IDs []string `json:"doc_ids"`
		Run string   `json:"run"`
	}{[]string{id}, "1"})
}
