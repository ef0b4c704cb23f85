package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// inDirectory moves the test to a new directory with the given files.
func inDirectory(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// sluice runs a command line, and returns all that it says. Its context has
// ended, so that a server that is not refused does not serve.
func sluice(t *testing.T, environ []string, args ...string) (said string, ok bool) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var out bytes.Buffer
	root := newRoot(process{environ: append([]string{"HOME=" + t.TempDir()}, environ...), blankArg: func(string) {}})
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&out)
	if err := root.ExecuteContext(ctx); err != nil {
		return out.String() + err.Error(), false
	}
	return out.String(), true
}

// loaded returns the settings that the server would start with.
func loaded(environ []string, args ...string) (s *settings, warnings []error, err error) {
	s, f := new(settings), pflag.NewFlagSet("", pflag.ContinueOnError)
	s.define(f)
	if err := f.Parse(args); err != nil {
		return nil, nil, err
	}
	_, warnings, err = s.load(f, environ)
	return s, warnings, err
}

// table reads a file of testdata as rows of cells between " | ".
func table(t *testing.T, name string) (rows [][]string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			rows = append(rows, strings.Split(line, " | "))
		}
	}
	return rows
}

func wantSaid(t *testing.T, said string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(said, part) {
			t.Errorf("%q is missing from:\n%s", part, said)
		}
	}
}
