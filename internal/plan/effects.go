package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
)

// Effect is one thing that a plan would do.
type Effect struct {
	Address string `json:"address"` // masked
	Action  Action `json:"action"`
	// Digest covers every value that changes, the sensitive ones too. A short
	// secret could be guessed from it, so key it before it is stored.
	Digest string `json:"digest"`
}

// Effects is all that a plan would do. Two plans with equal Effects make the same changes.
type Effects []Effect

// resourceDigest leaves out the attributes that do not change, such as an etag
// that the provider refreshes.
func resourceDigest(rc tfjson.ResourceChange, values pair) string {
	parts := []any{rc.Address, rc.PreviousAddress, rc.DeposedKey, rc.ProviderName, rc.Change.Actions, rc.Change.Importing}
	for _, key := range values.keys() {
		if v := values.at(key); marked(v.unknown) || !reflect.DeepEqual(v.before, v.after) {
			parts = append(parts, key, v.before, v.after, v.unknown)
		}
	}
	return digest(parts...)
}

func digest(decodedJSON ...any) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(decodedJSON) // it was JSON before; maps are written in order
	return hex.EncodeToString(h.Sum(nil))
}

// Against says, in a sentence for each address, how the effects differ from those that were shown.
func (now Effects) Against(shown Effects) (sentences []string) {
	gone, added := shown.without(now), now.without(shown)
	before := map[string]Action{}
	for _, e := range gone {
		before[e.Address] = e.Action
	}
	for _, e := range added {
		was, found := before[e.Address]
		delete(before, e.Address)
		switch {
		case !found:
			sentences = append(sentences, fmt.Sprintf("it would also %s `%s`", e.Action, e.Address))
		case was != e.Action:
			sentences = append(sentences, fmt.Sprintf("it would %s `%s`, and not %s it", e.Action, e.Address, was))
		default:
			sentences = append(sentences, fmt.Sprintf("it would %s `%s` with other values", e.Action, e.Address))
		}
	}
	for _, e := range gone {
		if _, unmatched := before[e.Address]; unmatched {
			sentences = append(sentences, fmt.Sprintf("it would no longer %s `%s`", e.Action, e.Address))
		}
	}
	return sentences
}

func (now Effects) without(others Effects) (rest Effects) {
	count := map[Effect]int{}
	for _, e := range others {
		count[e]++
	}
	for _, e := range now {
		if count[e]--; count[e] < 0 {
			rest = append(rest, e)
		}
	}
	return rest
}

// Digest stands for all the effects, in whatever order.
func (now Effects) Digest() string {
	return digest(slices.SortedFunc(slices.Values(now), func(a, b Effect) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Digest, b.Digest))
	}))
}
