package envparse

import "strings"

func (s *scanner) lines() error {
	for s.nextStatement() {
		start := s.pos
		name, err := s.name()
		if err != nil {
			return err
		}
		value := s.takeLine()
		if strings.Contains(value, "\r") {
			return s.fail(start, strayReturn(name))
		}
		s.add(start, name, value)
	}
	return nil
}
