package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"strings"
)

var notWord = regexp.MustCompile(`\W+`)

// profile returns the file for a measurement's CPU profile, or "" if none is wanted. The last round's remains.
func (b *bench) profile(measurement string) string {
	if b.profiles == "" {
		return ""
	}
	return filepath.Join(b.profiles, notWord.ReplaceAllString(strings.ToLower(measurement), "-")+".prof")
}

func startProfile(path string) (stop func(), err error) {
	if path == "" {
		return func() {}, nil
	}
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() {
		pprof.StopCPUProfile()
		if err := f.Close(); err != nil {
			log.Print(err)
		}
	}, nil
}
