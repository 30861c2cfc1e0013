//go:build !linux

package main

// openForWriting reports whether any process is known to have a file open for writing.
func openForWriting(string) bool { return false }
