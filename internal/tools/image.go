package tools

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // the formats that all providers take
	"image/jpeg"
	_ "image/png" // likewise
	"strings"

	_ "golang.org/x/image/webp" // likewise

	"github.com/efr-dev/efr/internal/model"
	"golang.org/x/image/draw"
)

const (
	// These two are Anthropic's limits, which are the lowest. Its 5 MB count in base64, and it takes a
	// longer side only in a request with at most 20 images.
	maxImageBytes = 5_000_000 / 4 * 3
	maxImageSide  = 2000
	// maxPixels bounds the memory for making an image smaller.
	maxPixels = 8000 * 8000
)

// errNoImage is for data in none of the formats that a model can see.
var errNoImage = errors.New("it is no PNG, JPEG, GIF or WebP image")

// ImageOf makes an image one that every provider takes, and describes it.
func ImageOf(data []byte) (_ model.Image, description string, _ error) {
	size, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return model.Image{}, "", errNoImage
	}
	description = fmt.Sprintf("a %s image of %d×%d", strings.ToUpper(format), size.Width, size.Height)
	longest := max(size.Width, size.Height)
	switch {
	case len(data) <= maxImageBytes && longest <= maxImageSide:
		return model.Image{MediaType: "image/" + format, Data: data}, description, nil
	case size.Width*size.Height > maxPixels:
		return model.Image{}, "", fmt.Errorf("it is %s, and efr reads at most %d pixels; make a smaller copy in $SCRATCH", description, maxPixels)
	}
	whole, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return model.Image{}, "", fmt.Errorf("it is %s that is damaged or cut: %w", description, err)
	}
	scale := func(side int) int { return max(side*min(longest, maxImageSide)/longest, 1) }
	small := image.NewRGBA(image.Rect(0, 0, scale(size.Width), scale(size.Height)))
	draw.Draw(small, small.Rect, image.White, image.Point{}, draw.Src) // JPEG has no transparency
	draw.BiLinear.Scale(small, small.Rect, whole, whole.Bounds(), draw.Over, nil)
	var encoded bytes.Buffer
	err = jpeg.Encode(&encoded, small, &jpeg.Options{Quality: 85})
	return model.Image{MediaType: "image/jpeg", Data: encoded.Bytes()}, fmt.Sprintf("%s, shown at %d×%d", description, small.Rect.Dx(), small.Rect.Dy()), err
}
