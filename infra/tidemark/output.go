package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

// answer prints a command's result: the object with --json, else what text says.
func (a *app) answer(object any, text func()) error {
	if !a.json {
		text()
		return nil
	}
	a.answered = true
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(object)
}

// say prints one line. Whatever a source has put in it stays text.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.stdout, plain(fmt.Sprintf(format, args...)))
}

// sayLines prints text of our own that may have several lines, indented.
func (a *app) sayLines(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		a.say("  %s", line)
	}
}

// plain spells out the characters that a terminal would act on, and bytes that are none.
func plain(text string) string {
	var out strings.Builder
	for _, character := range strings.Split(text, "") {
		if r, _ := utf8.DecodeRuneInString(character); !utf8.ValidString(character) || unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			character = strings.Trim(strconv.QuoteToASCII(character), `"`)
		}
		out.WriteString(character)
	}
	return out.String()
}

// count returns a number and its noun, as in "1 document" and "1,200 documents".
func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func ago(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return humanize.Time(t)
}

// console is standard output or error. While a progress bar shows, lines go above it.
type console struct {
	mu  sync.Mutex
	out io.Writer
	// err is that of the first write that failed.
	err error
}

func (c *console) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := c.out.Write(line)
	c.err = cmp.Or(c.err, err)
	return n, err
}

// divert sends lines elsewhere, and returns where they went before.
func (c *console) divert(to io.Writer) (before io.Writer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, c.out = c.out, to
	return before
}

func (c *console) isTerminal() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	file, ok := c.out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// newLog writes for a person on a terminal, and for a log collector elsewhere.
func (a *app) newLog() *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if err, ok := attr.Value.Any().(error); ok {
			attr.Value = slog.StringValue(a.explain(err))
		}
		return attr
	}}
	switch {
	case a.json:
		return slog.New(slog.NewJSONHandler(a.stderr, options))
	case !a.stderr.isTerminal():
		return slog.New(slog.NewTextHandler(a.stderr, options))
	}
	log.SetFlags(log.Ltime)
	log.SetOutput(redacted{a})
	return slog.Default()
}

// redacted is standard error without secrets.
type redacted struct{ app *app }

func (r redacted) Write(line []byte) (int, error) {
	_, err := io.WriteString(r.app.stderr, r.app.secrets.Redact(string(line)))
	return len(line), err
}
