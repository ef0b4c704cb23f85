// Package prose words the parts of messages that several packages write.
package prose

import (
	"fmt"
	"strings"
)

// List puts up to most of the words in Markdown code spans, and counts the rest.
// It changes no word, so that a secret in one can still be masked.
func List(words []string, most int) string {
	listed := "`" + strings.Join(words[:min(len(words), most)], "`, `") + "`"
	if len(words) > most {
		return fmt.Sprintf("%s and %d more", listed, len(words)-most)
	}
	return listed
}
