package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// progress shows a tally while it grows: bars on a terminal, plain lines elsewhere.
type progress struct {
	tally   *tally
	cancel  context.CancelFunc
	showing sync.WaitGroup
}

const (
	// A run that is over by then shows no bar.
	firstFrame = 300 * time.Millisecond
	frameEvery = 100 * time.Millisecond
	lineEvery  = 10 * time.Second
)

func (a *app) newProgress(names []string) *progress {
	if a.stderr.isTerminal() {
		return startProgress(names, a.drawProgress)
	}
	return startProgress(names, a.logProgress)
}

func startProgress(names []string, show func(context.Context, *tally)) *progress {
	ctx, cancel := context.WithCancel(context.Background())
	p := &progress{tally: newTally(names), cancel: cancel}
	p.showing.Go(func() { show(ctx, p.tally) })
	return p
}

// stop clears the display and returns the reports.
func (p *progress) stop() []report {
	p.cancel()
	p.showing.Wait()
	return p.tally.reports()
}

// logProgress tells of the sources that have got further, until ctx ends.
func (a *app) logProgress(ctx context.Context, t *tally) {
	shown := map[string]report{}
	for sleep(ctx, lineEvery) {
		for _, r := range t.reports() {
			if r.Counts != shown[r.Name].Counts {
				shown[r.Name] = r
				a.log.Info("progress", "source", r.Name, "listed", r.Listed, "fetched", r.Fetched, "waiting", r.Queued-r.Finished)
			}
		}
	}
}

// drawProgress has a bar for each source at work, until ctx ends.
func (a *app) drawProgress(ctx context.Context, t *tally) {
	if !sleep(ctx, firstFrame) {
		return
	}
	display := mpb.New(mpb.WithOutput(a.stderr.out), mpb.WithWidth(30), mpb.WithRefreshRate(frameEvery))
	terminal := a.stderr.divert(display)
	bars := map[string]*mpb.Bar{}
	for going := true; going; going = sleep(ctx, frameEvery) {
		for _, r := range t.reports() {
			if bars[r.Name] == nil && !r.ended && r.Listed+r.Queued > 0 {
				bars[r.Name] = display.AddBar(0,
					mpb.PrependDecorators(decor.Name(r.Name, decor.WCSyncSpaceR)),
					mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return describe(t.report(r.Name)) })))
			}
			if bar := bars[r.Name]; bar != nil && r.ended {
				bar.Abort(true)
			} else if bar != nil {
				bar.SetTotal(r.Queued, false)
				bar.SetCurrent(r.Finished)
			}
		}
	}
	a.stderr.divert(terminal)
	for _, bar := range bars {
		bar.Abort(true)
	}
	display.Wait()
}

func describe(r report) string {
	return fmt.Sprintf("%s listed, %s fetched (%s)", humanize.Comma(r.Listed), humanize.Comma(r.Fetched), humanize.IBytes(uint64(r.Bytes)))
}
