package secret

import (
	"strings"
	"testing"
)

func TestLRUDropsTheLeastRecentlyUsed(t *testing.T) {
	cache := newLRU[rune, string](2)
	var created strings.Builder
	for _, key := range "abacab" {
		got := cache.get(key, func() string {
			created.WriteRune(key)
			return string(key)
		})
		if got != string(key) {
			t.Errorf("get(%c) = %s", key, got)
		}
	}
	if created.String() != "abcb" || len(cache.entries) != 2 {
		t.Errorf("created %q and kept %d, want abcb and 2", &created, len(cache.entries))
	}
}
