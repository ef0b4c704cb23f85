package schema

import "gopkg.in/yaml.v3"

const (
	maxExpanded = 4 * MaxSize
	maxDepth    = 100
	nodeCost    = 32 // what a node counts for beside its text
)

// expansion is the size of a document with its aliases written out. Measuring
// it first refuses a runaway document before any work is spent on it.
type expansion int

func (e *expansion) add(n *yaml.Node, at Position, depth int) error {
	at.Line, n = n.Line, resolve(n)
	switch *e += expansion(nodeCost + len(n.Value)); {
	case *e > maxExpanded:
		return at.Errorf("with its aliases written out the file is over %d MiB; use fewer of them", maxExpanded>>20)
	case depth > maxDepth:
		return at.Errorf("this is nested over %d deep; look for an alias inside its own anchor", maxDepth)
	}
	for _, child := range n.Content {
		if err := e.add(child, at, depth+1); err != nil {
			return err
		}
	}
	return nil
}
