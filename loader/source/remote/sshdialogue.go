package remote

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// sshDialogue answers the prompts of one login, and keeps what the server said for a refusal.
type sshDialogue struct {
	password string
	answered bool
	asksMore bool
	heard    []string
}

func (d *sshDialogue) hear(text string) error {
	d.heard = append(d.heard, text)
	return nil
}

// answer gives the password to the first hidden prompt. Any other wants something else, such as a
// one-time code or a new password.
func (d *sshDialogue) answer(_, instruction string, prompts []string, echoed []bool) ([]string, error) {
	d.heard = append(d.heard, instruction)
	if len(prompts) == 0 {
		return nil, nil
	}
	if d.answered || len(prompts) > 1 || echoed[0] {
		d.asksMore = true
		d.heard = append(d.heard, prompts...)
		return nil, errors.New("only a password can be given")
	}
	d.answered = true
	return []string{d.password}, nil
}

// The library has no types for these. Message 51 is the refusal of a method that the server has offered.
var saysLoginRefused = regexp.MustCompile(`(?i)unable to authenticate|too many authentication failures|unexpected message type 51\b`)

// explain classifies the error of a handshake.
func (d *sshDialogue) explain(err error) error {
	said := quoted(strings.Join(d.heard, " "))
	switch {
	case isFull(err):
		return serverFull(err)
	case d.asksMore:
		return final("the server asks for more than a password%s; log in with a key, in ?identity=FILE or ssh-agent", said)
	case saysLoginRefused.MatchString(err.Error()):
		return final("the server refused the login%s: %w; "+
			"give a password in the address or ~/.netrc, a key in ?identity=FILE, or use ssh-agent", said, err)
	}
	return fmt.Errorf("%w%s", err, said)
}
