// Package ratelimit has the rate that sources suggest, the configuration sets and a budget enforces.
package ratelimit

// Limit is a rate budget. The zero Limit is unlimited.
type Limit struct {
	// Name makes sources with the same one share the budget. It is stored and shown.
	Name string
	// PerSecond and Burst are in the units that the source passes to Gate.Wait.
	PerSecond float64
	Burst     int
}
