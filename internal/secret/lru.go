package secret

import (
	"container/list"
	"sync"
)

// lru keeps the most recently used values, up to a limit.
type lru[K comparable, V any] struct {
	limit int

	mu      sync.Mutex
	entries map[K]lruEntry[V]
	order   list.List // of K, the most recently used first
}

type lruEntry[V any] struct {
	value V
	place *list.Element
}

func newLRU[K comparable, V any](limit int) *lru[K, V] {
	return &lru[K, V]{limit: limit, entries: map[K]lruEntry[V]{}}
}

// get returns the value for key, calling create, which must be quick, if there
// is none.
func (c *lru[K, V]) get(key K, create func() V) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry, ok := c.entries[key]; ok {
		c.order.MoveToFront(entry.place)
		return entry.value
	}
	if c.order.Len() == c.limit {
		delete(c.entries, c.order.Remove(c.order.Back()).(K))
	}
	value := create()
	c.entries[key] = lruEntry[V]{value, c.order.PushFront(key)}
	return value
}
