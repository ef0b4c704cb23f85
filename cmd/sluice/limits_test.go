package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/team"
)

func TestLimitAndPortFlags(t *testing.T) {
	inDirectory(t, map[string]string{"server.yaml": "limit-memory: 4 GiB\nlimit-processes: 500\nsandbox-ports: [443, 22]"})
	for _, given := range []struct{ environ, args []string }{
		{args: []string{"--config=server.yaml"}},
		{args: []string{"--limit-memory=4096MiB", "--limit-processes=500", "--sandbox-ports=443", "--sandbox-ports=22, 443,"}},
		{environ: []string{"SLUICE_LIMIT_MEMORY=4Gi\n", "SLUICE_LIMIT_PROCESSES=500", "SLUICE_SANDBOX_PORTS=443, 22\n"}},
	} {
		s, _, err := loaded(given.environ, given.args...)
		if err != nil {
			t.Fatalf("%q: %v", given, err)
		}
		if s.running.Limits != (team.Limits{Memory: 4 << 30, Processes: 500}) || !slices.Equal(s.sandbox.Ports, []uint16{443, 22}) {
			t.Errorf("%q: got %v and ports %v", given, s.running.Limits, s.sandbox.Ports)
		}
	}
	for arg, want := range map[string]string{
		"--limit-memory=4096":       "with its unit",
		"--limit-processes=-1":      "whole number",
		"--sandbox-ports=443,https": `"https" is not a port`,
		"--sandbox-ports=65979":     `"65979" is not a port`,
		"--sandbox-ports=0":         `"0" is not a port`,
	} {
		if _, _, err := loaded(nil, arg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", arg, err)
		}
	}
}
