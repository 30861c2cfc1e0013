package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tidemark-sync/tidemark/shared/awstest"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/stack/stacktest"
)

// fromMinIO uses the stack as it comes, with its inbox on a real server and real files in it.
var fromMinIO = story{"minio", stacktest.Options{
	Store: awstest.MinIO, Parameters: map[string]string{"SettleSeconds": "1"},
}, func(ctx context.Context, r *rehearsal) ([]step, error) {
	first, err := readGoSource(ctx, "image")
	if err != nil {
		return nil, err
	}
	second, err := readGoSource(ctx, "archive")
	if err != nil {
		return nil, err
	}
	store := minio{r, awstest.S3(awstest.MinIO.Address()), r.Outputs["SourceBucket"]}
	const edited, removed = "image/image.go", "image/geom.go"
	return []step{
		{
			name: "Go's image/, by schedule", downloads: len(first), events: map[change.Type]int{change.Created: len(first)},
			do: func() error { return errors.Join(store.put(ctx, first), r.fire(ctx, "Tick")()) },
		},
		{
			name: "Go's archive/, by MinIO's events", downloads: len(second), events: map[change.Type]int{change.Created: len(second)},
			do: func() error { return store.announce(ctx, len(second), func() error { return store.put(ctx, second) }) },
		},
		{
			name: "an edit and a removal, by MinIO's events", downloads: 1, events: map[change.Type]int{change.Updated: 1, change.Deleted: 1},
			do: func() error {
				return store.announce(ctx, 2, func() error {
					return errors.Join(store.put(ctx, map[string]string{edited: first[edited] + "\n"}), store.remove(ctx, removed))
				})
			},
		},
		{name: "the weekly sweep", do: r.fire(ctx, "Weekly")},
	}, nil
}}

// readGoSource returns the files in a folder of Go's own source, by path.
func readGoSource(ctx context.Context, folder string) (map[string]string, error) {
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	source, files := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src")), map[string]string{}
	err = fs.WalkDir(source, folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		body, err := fs.ReadFile(source, path)
		files[path] = string(body)
		return err
	})
	return files, err
}

// minio changes a bucket on the server, and the rehearsal's copy that the corpus is compared with.
type minio struct {
	rehearsal *rehearsal
	client    *s3.Client
	bucket    string
}

func (m minio) put(ctx context.Context, files map[string]string) error {
	for key, body := range files {
		m.rehearsal.bucket.Put(key, body)
		if _, err := m.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &m.bucket, Key: &key, Body: strings.NewReader(body)}); err != nil {
			return err
		}
	}
	return nil
}

func (m minio) remove(ctx context.Context, key string) error {
	m.rehearsal.bucket.Delete(key)
	_, err := m.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &m.bucket, Key: &key})
	return err
}

// announce makes some changes, and passes the server's own notifications of them to the stack.
func (m minio) announce(ctx context.Context, changes int, makeThem func() error) error {
	address := awstest.MinIO.Address() + "/" + m.bucket + "?events=s3:ObjectCreated:*&events=s3:ObjectRemoved:*&ping=1"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	if err := stacktest.SignForStore(request); err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("MinIO answers %s to a request for its notifications", response.Status)
	}
	if err := makeThem(); err != nil {
		return err
	}
	for stream := json.NewDecoder(response.Body); changes > 0; {
		var notification struct{ Records []json.RawMessage }
		if err := stream.Decode(&notification); err != nil {
			return err
		}
		if len(notification.Records) == 0 {
			continue // A ping.
		}
		changes -= len(notification.Records)
		if err := m.rehearsal.Send(ctx, "NotificationQueue", string(awstest.JSON(notification).Payload)); err != nil {
			return err
		}
	}
	return nil
}
