// Package makes the content of one zip for `sam build`, which calls it through
// the Makefile beside it: a function's program, or the layer with tidemark.yaml.
//
// SAM's own ways fall short. It uploads a layer that is a single file without
// zipping it, and its Go builder links to the C library of a Linux machine that
// has the functions' architecture.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"go.yaml.in/yaml/v4"
)

const configurationFile = "tidemark.yaml"

func main() {
	out := flag.String("out", os.Getenv("ARTIFACTS_DIR"), "the `folder` to fill")
	arch := flag.String("arch", "", "build for this `GOARCH` rather than the template's architecture")
	flag.Parse()
	if err := pack(flag.Arg(0), *arch, *out); err != nil {
		fmt.Fprintln(os.Stderr, "package:", err)
		os.Exit(1)
	}
}

// template is the part of template.yaml that says what to build.
type template struct {
	Globals struct {
		Function properties `yaml:"Function"`
	} `yaml:"Globals"`
	Resources map[string]resource `yaml:"Resources"`
}

type resource struct {
	Type       string     `yaml:"Type"`
	Properties properties `yaml:"Properties"`
}

type properties struct {
	CodeURI       string   `yaml:"CodeUri"`
	Architectures []string `yaml:"Architectures"`
}

// pack fills a folder for the resource with a logical ID. It runs at the top of the checkout.
func pack(id, arch, out string) error {
	if out == "" {
		return errors.New("there is no folder to fill: run `sam build`, or give -out")
	}
	text, err := os.ReadFile("template.yaml")
	if err != nil {
		return err
	}
	var t template
	if err := yaml.Unmarshal(text, &t); err != nil {
		return fmt.Errorf("template.yaml: %w", err)
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	switch r := t.Resources[id]; r.Type {
	case "AWS::Serverless::LayerVersion":
		return copyConfiguration(out)
	case "AWS::Serverless::Function":
		if arch == "" {
			arch, err = t.goarch(r)
		}
		if err != nil {
			return err
		}
		return compile(r.Properties.CodeURI, arch, out)
	}
	return fmt.Errorf("template.yaml has no function or layer %q", id)
}

func copyConfiguration(out string) error {
	text, err := os.ReadFile(configurationFile)
	if err != nil {
		return fmt.Errorf("the stack needs its configuration beside template.yaml: %w", err)
	}
	return os.WriteFile(filepath.Join(out, configurationFile), text, 0o644)
}

func (t template) goarch(function resource) (string, error) {
	architectures := function.Properties.Architectures
	if len(architectures) == 0 {
		architectures = t.Globals.Function.Architectures
	}
	if len(architectures) == 1 {
		switch architectures[0] {
		case "arm64":
			return "arm64", nil
		case "x86_64":
			return "amd64", nil
		}
	}
	return "", fmt.Errorf("template.yaml gives Architectures as %v: write [arm64] or [x86_64]", architectures)
}

// compile leaves the state of the checkout out of the program, so that an edit
// of the configuration does not upload the functions again.
func compile(folder, arch, out string) error {
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", filepath.Join(out, "bootstrap"), "./"+folder)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("cannot build %s: %w", folder, err)
	}
	return nil
}
