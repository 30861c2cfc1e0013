package main

import (
	"flag"
	"strings"
	"testing"
)

func TestAFlagMayStandAnywhere(t *testing.T) {
	for line, want := range map[string]string{
		"-as ann unpaid leave":     "ann: unpaid leave",
		"unpaid leave -as ann":     "ann: unpaid leave",
		"unpaid --as=ann leave":    "ann: unpaid leave",
		"leave -as ann -- -as sam": "ann: leave -as sam",
	} {
		flags := flag.NewFlagSet("example", flag.ContinueOnError)
		user := flags.String("as", "", "")
		words, err := parseAnywhere(flags, strings.Fields(line))
		if got := *user + ": " + strings.Join(words, " "); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", line, got, err, want)
		}
	}
}
