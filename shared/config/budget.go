package config

import (
	"errors"
	"math"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/internal/ratelimit"
)

// budgetEntry is a budget as it is written.
type budgetEntry struct {
	Name  entryName `yaml:"name"`
	Rate  rate      `yaml:"rate"`
	Burst *int      `yaml:"burst"`
}

func (e *budgetEntry) setShorthand(text string) error { return e.Rate.UnmarshalText([]byte(text)) }

// limit leaves out what was not given, for shareBudgets to fill.
func (e budgetEntry) limit() (ratelimit.Limit, error) {
	limit := ratelimit.Limit{Name: strings.ToLower(string(e.Name)), PerSecond: float64(e.Rate)}
	if e.Burst == nil {
		return limit, nil
	}
	if limit.Burst = *e.Burst; limit.Burst < 1 {
		return limit, errors.New("burst must be at least 1")
	}
	if e.Rate == 0 && e.Name == "" {
		return limit, errors.New("a burst needs a rate, such as rate: 50/s")
	}
	return limit, nil
}

// shareBudgets gives every source that names a budget the same rate and burst.
func shareBudgets(sources []Source) error {
	shared := map[string]ratelimit.Limit{}
	for _, s := range sources {
		if s.Budget.Name == "" {
			continue
		}
		limit := shared[s.Budget.Name]
		if !agree(&limit.PerSecond, s.Budget.PerSecond) || !agree(&limit.Burst, s.Budget.Burst) {
			return s.Options.Errorf("budget %q has a different rate or burst in an earlier source; give them once, and only the name elsewhere", s.Budget.Name)
		}
		shared[s.Budget.Name] = limit
	}
	for i := range sources {
		budget := &sources[i].Budget
		if limit, named := shared[budget.Name]; named {
			if limit.PerSecond == 0 {
				return sources[i].Options.Errorf("no source gives budget %q a rate; add one, such as rate: 50/s", budget.Name)
			}
			budget.PerSecond, budget.Burst = limit.PerSecond, limit.Burst
		}
		if budget.Burst == 0 {
			budget.Burst = int(min(math.Ceil(budget.PerSecond), math.MaxInt32))
		}
	}
	return nil
}

// agree adopts the first value that is given, and reports whether a later one equals it.
func agree[T int | float64](held *T, given T) bool {
	if *held == 0 {
		*held = given
	}
	return given == 0 || math.Abs(float64(given-*held)) <= float64(given)*1e-9
}
