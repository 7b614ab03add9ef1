package config

import (
	"cmp"
	"fmt"
	"os"
)

// Draft is a copy of config.toml for an editor, so that the daemon never sees a half-made change.
type Draft struct {
	// Path is the copy. It lies beside config.toml, where no call can write.
	Path   string
	change Change
}

// NewDraft copies config.toml, whatever it holds.
func NewDraft(paths Paths) (*Draft, error) {
	text, err := readFile(paths.ConfigFile())
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(paths.Config, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(paths.Config, "draft-*.toml")
	if err != nil {
		return nil, err
	}
	_, err = file.WriteString(text)
	return &Draft{file.Name(), Change{Before: text, paths: paths}}, cmp.Or(err, file.Close())
}

// Check says what is wrong with the draft.
func (d *Draft) Check() (err error) {
	if d.change.After, err = readExisting(d.Path); err == nil {
		_, err = Parse(d.change.paths.ConfigFile(), d.change.After)
	}
	return err
}

// Save checks the draft and puts it in config.toml's place, unless that has changed since the copy.
func (d *Draft) Save() error {
	if err := d.Check(); err != nil {
		return err
	}
	if err := d.change.Write(); err != nil {
		return err
	}
	return os.Remove(d.Path)
}

// Abandon ends a draft that failed with cause. It keeps one that holds the user's work, and says where.
func (d *Draft) Abandon(cause error) error {
	if text, err := readExisting(d.Path); err != nil || text != d.change.Before {
		return fmt.Errorf("%w\nconfig.toml is unchanged; your text is in %s", cause, d.Path)
	}
	return cmp.Or(os.Remove(d.Path), cause)
}
