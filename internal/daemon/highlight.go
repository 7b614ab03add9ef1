package daemon

import (
	"context"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

type highlightService struct {
	efrv1.UnimplementedHighlightServiceServer
}

func (highlightService) Highlight(ctx context.Context, req *efrv1.HighlightRequest) (*efrv1.HighlightResponse, error) {
	const maxText, maxLanguage = 64 << 10, 256
	if len(req.Text) > maxText || len(req.Language) > maxLanguage {
		return nil, status.Errorf(codes.InvalidArgument, "efr highlights at most %d KiB at once", maxText>>10)
	}
	out := &efrv1.HighlightResponse{}
	lexer := lexers.Get(req.Language)
	if lexer == nil {
		return out, nil
	}
	next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, req.Text)
	if err != nil {
		return nil, err
	}
	for token := next(); token != chroma.EOF && ctx.Err() == nil; token = next() {
		syntax, length := syntaxOf(token.Type), uint32(len(token.Value))
		if last := len(out.Spans) - 1; last >= 0 && out.Spans[last].Syntax == syntax {
			out.Spans[last].Length += length
		} else {
			out.Spans = append(out.Spans, &efrv1.Span{Length: length, Syntax: syntax})
		}
	}
	return out, nil
}

func syntaxOf(token chroma.TokenType) efrv1.Syntax {
	switch {
	case token.InCategory(chroma.Keyword), token == chroma.OperatorWord, token.InSubCategory(chroma.CommentPreproc):
		return efrv1.Syntax_SYNTAX_KEYWORD
	case token.InSubCategory(chroma.LiteralString):
		return efrv1.Syntax_SYNTAX_STRING
	case token.InSubCategory(chroma.LiteralNumber):
		return efrv1.Syntax_SYNTAX_NUMBER
	case token.InCategory(chroma.Comment):
		return efrv1.Syntax_SYNTAX_COMMENT
	case token == chroma.NameFunction, token == chroma.NameClass, token == chroma.NameBuiltin, token == chroma.NameTag:
		return efrv1.Syntax_SYNTAX_NAME
	}
	return efrv1.Syntax_SYNTAX_UNSPECIFIED
}
