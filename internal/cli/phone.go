package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

func newPhoneCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "phone", Short: "Pair and manage the devices that may use the phone page"}
	cmd.AddCommand(newPairCommand(a), newDevicesCommand(a), newRevokeCommand(a))
	return cmd
}

func newPairCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "pair [NAME]", Short: "Show a QR code with a link that pairs one device", Args: cobra.MaximumNArgs(1)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		phones, err := dial(a, efrv1.NewPhoneServiceClient)
		if err != nil {
			return err
		}
		invitation, err := phones.Pair(cmd.Context(), &efrv1.PairRequest{Name: strings.Join(args, "")})
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(struct {
				Link        string    `json:"link"`
				Expires     time.Time `json:"expires"`
				Fingerprint string    `json:"fingerprint,omitempty"`
			}{invitation.Link, invitation.Expires.AsTime(), invitation.Fingerprint})
		}
		a.printInvitation(invitation)
		return nil
	}
	return cmd
}

func (a *app) printInvitation(invitation *efrv1.PairResponse) {
	for line := range strings.Lines(invitation.QrCode) {
		line = screen.Line(strings.TrimSuffix(line, "\n"))
		if a.style().Color {
			// White on black whatever the theme, since not every camera reads an inverted code.
			line = "\x1b[38;5;231;48;5;16m" + line + "\x1b[0m"
		}
		fmt.Println(line)
	}
	a.printf("Scan the code, or open this link. It works once, until %s.\n\n%s\n",
		invitation.Expires.AsTime().Local().Format("15:04"), invitation.Link)
	if invitation.Fingerprint != "" {
		a.printf("\nefr made its own certificate, so the browser will warn. Go on only if it shows this SHA-256:\n%s\n", invitation.Fingerprint)
	}
	if invitation.Local {
		a.printf("\nOnly this machine can open that link. For a phone, set remote.url to the address of a\n" +
			"reverse proxy such as tailscale serve, or remote.listen to an address on your network.\n")
	}
}

func newDevicesCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the paired devices", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		phones, err := dial(a, efrv1.NewPhoneServiceClient)
		if err != nil {
			return err
		}
		list, err := phones.ListDevices(cmd.Context(), &efrv1.ListDevicesRequest{})
		if err != nil {
			return err
		}
		return a.printDevices(list.Devices, *asJSON)
	}
	return cmd
}

func (a *app) printDevices(devices []*efrv1.Device, asJSON bool) error {
	type deviceJSON struct {
		ID       string    `json:"id"`
		Name     string    `json:"name"`
		Paired   time.Time `json:"paired"`
		LastSeen time.Time `json:"last_seen"`
	}
	const minute = "2006-01-02 15:04"
	objects, rows := []deviceJSON{}, [][]string{{"ID", "NAME", "PAIRED", "LAST SEEN"}}
	for _, device := range devices {
		paired, seen := device.Paired.AsTime(), device.LastSeen.AsTime()
		objects = append(objects, deviceJSON{device.Id, device.Name, paired, seen})
		rows = append(rows, []string{device.Id, device.Name, paired.Local().Format(minute), seen.Local().Format(minute)})
	}
	switch {
	case asJSON:
		return a.printJSON(objects)
	case len(devices) == 0:
		a.printf("No device is paired. efr phone pair adds one.\n")
		return nil
	}
	return a.printTable(rows)
}

func newRevokeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "revoke ID|NAME", Short: "Unpair a device and cut its connections", Args: cobra.MaximumNArgs(1)}
	all := cmd.Flags().Bool("all", false, "revoke every device and every unused link")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *all == (len(args) == 1) {
			return usagef("name one device or give --all; efr phone list shows the devices")
		}
		phones, err := dial(a, efrv1.NewPhoneServiceClient)
		if err != nil {
			return err
		}
		revoked, err := phones.Revoke(cmd.Context(), &efrv1.RevokeRequest{Device: strings.Join(args, ""), All: *all})
		for _, device := range revoked.GetDevices() {
			a.printf("revoked %s (%s)\n", device.Id, device.Name)
		}
		return err
	}
	return cmd
}
