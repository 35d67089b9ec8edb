package codec

import "io"

// Source stands below a decoder and remembers how its reader ended, to tell a failed transfer from corrupt data.
type Source struct {
	Reader io.Reader
	Err    error // the first, other than io.EOF
	ended  bool
}

func (s *Source) Read(p []byte) (int, error) {
	if s.Err != nil {
		return 0, s.Err
	}
	n, err := s.Reader.Read(p)
	s.ended = err == io.EOF
	if !s.ended {
		s.Err = err
	}
	return n, err
}
