package tools

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif"  // the formats that all providers take
	_ "image/jpeg" // likewise
	_ "image/png"  // likewise
	"strings"

	_ "golang.org/x/image/webp" // likewise

	"github.com/efr-dev/efr/internal/model"
)

// These are Anthropic's limits, which are the lowest. Its 5 MB count in base64.
const (
	maxImageBytes = 5_000_000 / 4 * 3
	maxImageSide  = 8000
)

// errNoImage is for data in none of the formats that a model can see.
var errNoImage = errors.New("it is no PNG, JPEG, GIF or WebP image")

// ImageOf checks an image for the model, and describes it. One that a provider refuses would fail every
// later request of the conversation.
func ImageOf(data []byte) (_ model.Image, description string, _ error) {
	size, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return model.Image{}, "", errNoImage
	}
	description = fmt.Sprintf("a %s image of %d×%d", strings.ToUpper(format), size.Width, size.Height)
	if len(data) > maxImageBytes || max(size.Width, size.Height) > maxImageSide {
		return model.Image{}, "", fmt.Errorf("it is %s and %d bytes, and a model takes at most %d pixels a side and %d bytes; make a smaller copy in $SCRATCH",
			description, len(data), maxImageSide, maxImageBytes)
	}
	return model.Image{MediaType: "image/" + format, Data: data}, description, nil
}
