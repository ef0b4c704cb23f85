package config_test

import (
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/config"
)

func TestCleanDir(t *testing.T) {
	const refused = ""
	for dir, want := range map[string]string{
		"": ".", "./": ".", "./a//b/": "a/b", "a..b": "a..b", "my dir/é": "my dir/é", "envs/*": "envs/*",
		"..": refused, "a/../b": refused, "/etc": refused, "a&b": refused, "a;b": refused, "$(a)": refused,
		"`a`": refused, `a\b`: refused, "a'b": refused, "a\nb": refused, "a\x00": refused,
	} {
		if got, err := config.CleanDir(dir); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q: got %q, %v; want %q", dir, got, err, want)
		}
	}
}

func TestCheckWorkspace(t *testing.T) {
	for name, valid := range map[string]bool{
		"default": true, "eu-1.prod_a": true, "_a": true, "1": true, strings.Repeat("a", 100): true,
		"": false, ".": false, ".git": false, "a..b": false, "a/b": false, `a\b`: false, "a$b": false, "a b": false,
		"a&b": false, "-a": false, "~a": false, "a\n": false, strings.Repeat("a", 101): false,
	} {
		if err := config.CheckWorkspace(name); (err == nil) != valid {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
