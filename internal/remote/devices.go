package remote

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/efr-dev/efr/internal/config"
)

const (
	devicesVersion = 1
	// linkLife is enough to find the phone, and little enough for a link left on a screen.
	linkLife = 5 * time.Minute
	// seenStep keeps an open page from writing the file with each request.
	seenStep    = 10 * time.Minute
	maxNameSize = 60
)

// ErrNoDevice says that an id or a name does not pick one device.
var ErrNoDevice = errors.New("efr phone list shows the ids")

var errUnknownKey = errors.New("unknown key")

// Device is a paired browser.
type Device struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Paired   time.Time `json:"paired"`
	LastSeen time.Time `json:"last_seen"`
	// KeyHash needs no salt or stretching: a key is 128 random bits, not a password.
	KeyHash string `json:"key_sha256"`
}

type devicesFile struct {
	Version int      `json:"version"`
	Devices []Device `json:"devices"`
}

type link struct {
	name    string
	expires time.Time
}

// devices holds who may use the page. The file is the truth, and is read for each request.
type devices struct {
	path string
	now  func() time.Time

	mu sync.Mutex
	// links are the unused pairing codes, by hash. They end with the daemon.
	links map[string]link
	// sessions end when their device is revoked.
	sessions map[string]session
}

type session struct {
	ctx context.Context
	end context.CancelFunc
}

func newDevices(path string) *devices {
	return &devices{path: path, now: time.Now, links: map[string]link{}, sessions: map[string]session{}}
}

func hashOf(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

func (d *devices) load() ([]Device, error) {
	data, err := os.ReadFile(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var file devicesFile
	err = json.Unmarshal(data, &file)
	if file.Version > devicesVersion {
		return nil, fmt.Errorf("%s has version %d, and this efr reads version %d; update efr", d.path, file.Version, devicesVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); delete it and pair again", d.path, err)
	}
	return file.Devices, nil
}

func (d *devices) save(all []Device) error {
	data, err := json.MarshalIndent(devicesFile{devicesVersion, all}, "", "  ")
	if err != nil {
		return err
	}
	return config.WriteFile(d.path, data)
}

// invite returns a code that pairs one device.
func (d *devices) invite(name string) (code string, expires time.Time, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := d.load(); err != nil {
		return "", time.Time{}, err
	}
	maps.DeleteFunc(d.links, func(_ string, l link) bool { return d.now().After(l.expires) })
	// Without its monotonic reading the time also passes while the machine sleeps.
	code, expires = rand.Text(), d.now().Add(linkLife).Round(0)
	d.links[hashOf(code)] = link{name, expires}
	return code, expires, nil
}

// pair trades a code for a key, which is never stored. A browser that was paired before brings its old key,
// and keeps its entry.
func (d *devices) pair(code, name, oldKey string) (key string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	invited, ok := d.links[hashOf(code)]
	if !ok || d.now().After(invited.expires) {
		return "", errUnknownKey
	}
	all, err := d.load()
	if err != nil {
		return "", err
	}
	key = rand.Text()
	device := Device{
		ID: strings.ToLower(rand.Text()[:8]), Name: deviceName(invited.name, name),
		Paired: d.now(), LastSeen: d.now(), KeyHash: hashOf(key),
	}
	if at := slices.IndexFunc(all, func(old Device) bool { return old.KeyHash == hashOf(oldKey) }); at >= 0 {
		device.ID, device.Name = all[at].ID, deviceName(invited.name, all[at].Name)
		all = slices.Delete(all, at, at+1)
		d.endSession(device.ID)
	}
	if err := d.save(append(all, device)); err != nil {
		return "", err
	}
	delete(d.links, hashOf(code))
	return key, nil
}

// deviceName returns the first name that has something printable in it.
func deviceName(names ...string) string {
	for _, name := range names {
		printable := slices.DeleteFunc([]rune(strings.TrimSpace(name)), func(r rune) bool { return !unicode.IsPrint(r) })
		if len(printable) > 0 {
			return string(printable[:min(len(printable), maxNameSize)])
		}
	}
	return "phone"
}

// admit returns a context that ends when the key's device is revoked.
func (d *devices) admit(key string) (context.Context, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	all, err := d.load()
	if err != nil {
		return nil, err
	}
	// Hashes are compared, so the time this takes tells nothing about a key.
	hash := hashOf(key)
	at := slices.IndexFunc(all, func(device Device) bool { return device.KeyHash == hash })
	if at < 0 {
		return nil, errUnknownKey
	}
	device := &all[at]
	if d.now().Sub(device.LastSeen) > seenStep {
		device.LastSeen = d.now()
		if err := d.save(all); err != nil {
			slog.Warn("cannot note a phone's visit", "error", err)
		}
	}
	if _, ok := d.sessions[device.ID]; !ok {
		var s session
		s.ctx, s.end = context.WithCancel(context.Background())
		d.sessions[device.ID] = s
	}
	return d.sessions[device.ID].ctx, nil
}

// Devices lists the paired devices, oldest first.
func (s *Server) Devices() ([]Device, error) { return s.devices.load() }

// Revoke removes the device with an id or a name, and cuts its connections.
func (s *Server) Revoke(which string) ([]Device, error) {
	return s.devices.revoke(func(all []Device) ([]Device, error) {
		picked := slices.DeleteFunc(slices.Clone(all), func(d Device) bool {
			return !strings.EqualFold(d.ID, which) && !strings.EqualFold(d.Name, which)
		})
		if len(picked) != 1 {
			return nil, fmt.Errorf("%d devices are called %q; %w", len(picked), which, ErrNoDevice)
		}
		return picked, nil
	})
}

// RevokeAll removes every device and every unused link.
func (s *Server) RevokeAll() ([]Device, error) {
	return s.devices.revoke(func(all []Device) ([]Device, error) {
		clear(s.devices.links)
		return slices.Clone(all), nil
	})
}

// revoke calls pick under the lock.
func (d *devices) revoke(pick func([]Device) ([]Device, error)) ([]Device, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	all, err := d.load()
	if err != nil {
		return nil, err
	}
	picked, err := pick(all)
	if err != nil {
		return nil, err
	}
	for _, gone := range picked {
		all = slices.DeleteFunc(all, func(device Device) bool { return device.ID == gone.ID })
		d.endSession(gone.ID)
	}
	return picked, d.save(all)
}

// endSession cuts a device's open connections.
func (d *devices) endSession(id string) {
	if s, ok := d.sessions[id]; ok {
		s.end()
		delete(d.sessions, id)
	}
}
