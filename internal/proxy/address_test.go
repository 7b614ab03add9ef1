package proxy

import (
	"net/netip"
	"strings"
	"testing"
)

var hostSpellings = map[string]string{
	"example.org:443": "example.org:443", "EXAMPLE.Org.:0443": "example.org:443", "my_host:1": "my_host:1",
	"127.0.0.1:80": "127.0.0.1:80", "[::ffff:10.0.0.1]:80": "10.0.0.1:80", "[0:0::1]:80": "[::1]:80",

	"example.org": "", "example.org:0": "", "example.org:65536": "", "example.org:https": "", "example.org:+1": "", ":80": "",
	"example.org..:80": "", "a b:80": "", "a\r\nb:80": "", "user@example.org:80": "", "bücher.example:80": "", "\u212aelvin.example:80": "",
	"2130706433:80": "", "0x7f.1:80": "", "0177.0.0.1:80": "", "127.1:80": "", "127.0.0.1.:80": "", "[fe80::1%eth0]:80": "",
	"*.example.org:80": "", strings.Repeat("a.", 130) + "org:80": "",
}

func TestCanonical(t *testing.T) {
	for spelling, want := range hostSpellings {
		if got, err := Canonical(spelling); got != want || (err == nil) != (want != "") {
			t.Errorf("Canonical(%q) = %q, %v; want %q", spelling, got, err, want)
		}
	}
}

func FuzzCanonicalIsStableAndPlain(f *testing.F) {
	for spelling := range hostSpellings {
		f.Add(spelling)
	}
	f.Fuzz(func(t *testing.T, spelling string) {
		once, err := Canonical(spelling)
		if err != nil {
			return
		}
		if twice, _ := Canonical(once); twice != once || strings.Trim(once, "abcdefghijklmnopqrstuvwxyz0123456789._-:[]") != "" {
			t.Errorf("Canonical(%q) = %q, and then %q", spelling, once, twice)
		}
	})
}

func TestGuard(t *testing.T) {
	const public = "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1"
	const guarded = "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 " +
		"192.0.0.192 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fc00::1 fd00:ec2::254 fec0::1 ff02::1 " +
		"::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1"
	for list, wantOpen := range map[string]bool{public: true, guarded: false} {
		for addr := range strings.FieldsSeq(list) {
			if err := guard("example.org:443", netip.MustParseAddr(addr)); (err == nil) != wantOpen {
				t.Errorf("guard(%s) = %v", addr, err)
			}
		}
	}
	if guard("example.org:443", netip.Addr{}) == nil {
		t.Error("the zero address passes")
	}
}
