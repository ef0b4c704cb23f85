// Package redact masks secrets in process output, however the writes fall.
package redact

import (
	"encoding/binary"
	"slices"
	"strings"
)

// MinLength is the length of the shortest text that is masked. Shorter values
// such as "true" or "5432" would garble the output more than they would hide.
const MinLength = 6

// Secret is a value to hide, and the name that stands in its place.
type Secret struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Set is a growing collection of secrets. The zero Set is empty and ready.
// A Set is not safe for concurrent use, but the Writers made from it are
// independent of it and of each other.
type Set struct {
	secrets []Secret
	known   map[Secret]bool
	matcher *matcher // nil when out of date
}

// NewSet returns a Set of the given secrets.
func NewSet(secrets ...Secret) *Set {
	s := new(Set)
	s.Add(secrets...)
	return s
}

// Add masks the secrets in all output that starts from now on.
func (s *Set) Add(secrets ...Secret) {
	if s.known == nil {
		s.known = map[Secret]bool{}
	}
	for _, secret := range secrets {
		if len(secret.Value) >= MinLength && !s.known[secret] {
			s.known[secret] = true
			s.secrets = append(s.secrets, secret)
			s.matcher = nil
		}
	}
}

// Secrets returns what was added, in order.
func (s *Set) Secrets() []Secret { return slices.Clone(s.secrets) }

// Mask returns text as a Writer would pass it on.
func (s *Set) Mask(text string) string {
	var out strings.Builder
	w := s.Writer(&out)
	_, _ = w.Write([]byte(text)) // a strings.Builder does not fail
	_ = w.Close()
	return out.String()
}

// matcher finds patterns by their first MinLength bytes. A bit per hash of
// those turns nearly every position away with one multiplication.
type matcher struct {
	filter   [1 << filterBits / 64]uint64
	patterns map[uint64][]pattern // longest first
	openings map[string]bool      // every pattern's prefixes below MinLength
}

const filterBits = 18

type pattern struct {
	text  string // folded
	label string
}

func (s *Set) compile() *matcher {
	if s.matcher != nil {
		return s.matcher
	}
	m := &matcher{patterns: map[uint64][]pattern{}, openings: map[string]bool{}}
	seen := map[string]bool{}
	for _, secret := range s.secrets {
		label := "[masked:" + secret.Name + "]"
		for _, form := range forms(secret.Value) {
			if trimmed := strings.TrimSpace(form); len(trimmed) >= MinLength {
				form = trimmed // so that a mask does not swallow the line break after it
			}
			folded := appendFolded(nil, []byte(form))
			if len(folded) < MinLength || seen[string(folded)] {
				continue
			}
			p, k := pattern{string(folded), label}, key(folded)
			seen[p.text] = true
			m.patterns[k] = append(m.patterns[k], p)
			m.filter[hash(k)/64] |= 1 << (hash(k) % 64)
			for n := 1; n < MinLength; n++ {
				m.openings[p.text[:n]] = true
			}
		}
	}
	for _, list := range m.patterns {
		slices.SortStableFunc(list, func(a, b pattern) int { return len(b.text) - len(a.text) })
	}
	s.matcher = m
	return m
}

func key(b []byte) uint64 {
	return uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint16(b[4:]))<<32
}

func hash(key uint64) uint64 { return key * 0x9e3779b97f4a7c15 >> (64 - filterBits) }

// next finds the first position from i on where a pattern starts, and the
// longest pattern there. If more text is to come and could decide a match, it
// returns that position with no pattern; if nothing can match, len(text).
func (m *matcher) next(text []byte, i int, more bool) (int, *pattern) {
	for ; i+MinLength <= len(text); i++ {
		k := key(text[i:])
		if h := hash(k); m.filter[h/64]&(1<<(h%64)) == 0 {
			continue
		}
		rest, candidates := text[i:], m.patterns[k]
		for j := range candidates {
			p := &candidates[j]
			if n := min(len(rest), len(p.text)); string(rest[:n]) == p.text[:n] {
				if n == len(p.text) {
					return i, p
				}
				if more {
					return i, nil
				}
			}
		}
	}
	for ; more && i < len(text); i++ {
		if m.openings[string(text[i:])] {
			return i, nil
		}
	}
	return len(text), nil
}

// appendFolded appends src with line breaks and tabs turned into spaces.
// Matching folded text finds a passphrase that Terraform wrapped in an error,
// and a key that an unquoted echo put on one line.
func appendFolded(dst, src []byte) []byte {
	dst = append(dst, src...)
	tail := dst[len(dst)-len(src):]
	for i, c := range tail {
		if c == '\n' || c == '\t' {
			tail[i] = ' '
		}
	}
	return dst
}
