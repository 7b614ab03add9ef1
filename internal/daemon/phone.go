package daemon

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/remote"
)

type phoneService struct {
	efrv1.UnimplementedPhoneServiceServer
	*Daemon
}

func (s phoneService) Pair(_ context.Context, req *efrv1.PairRequest) (*efrv1.PairResponse, error) {
	// remote.listen may have been set a moment ago.
	if _, err := s.conversations.Setup(); err != nil {
		return nil, err
	}
	invitation, err := s.phone.Pair(req.Name)
	if err != nil {
		return nil, precondition(err)
	}
	return &efrv1.PairResponse{
		Link: invitation.Link, Expires: timestamppb.New(invitation.Expires), QrCode: invitation.QRCode,
		Fingerprint: invitation.Fingerprint, Local: invitation.Local,
	}, nil
}

func (s phoneService) ListDevices(context.Context, *efrv1.ListDevicesRequest) (*efrv1.ListDevicesResponse, error) {
	devices, err := s.phone.Devices()
	if err != nil {
		return nil, precondition(err)
	}
	return &efrv1.ListDevicesResponse{Devices: devicesToAPI(devices)}, nil
}

func (s phoneService) Revoke(_ context.Context, req *efrv1.RevokeRequest) (*efrv1.RevokeResponse, error) {
	var devices []remote.Device
	var err error
	if req.All {
		devices, err = s.phone.RevokeAll()
	} else {
		devices, err = s.phone.Revoke(req.Device)
	}
	if err != nil {
		return nil, precondition(err)
	}
	return &efrv1.RevokeResponse{Devices: devicesToAPI(devices)}, nil
}

func devicesToAPI(devices []remote.Device) []*efrv1.Device {
	list := make([]*efrv1.Device, len(devices))
	for i, device := range devices {
		list[i] = &efrv1.Device{
			Id: device.ID, Name: device.Name, Paired: timestamppb.New(device.Paired), LastSeen: timestamppb.New(device.LastSeen),
		}
	}
	return list
}
