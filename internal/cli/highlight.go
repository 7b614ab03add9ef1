package cli

import (
	"context"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// daemonLexer has efrd tell the syntax of code, since the grammars would slow each start of efr.
type daemonLexer struct {
	client efrv1.HighlightServiceClient
	// spent is the time that failed requests have cost.
	spent time.Duration
}

// Spans implements [screen.Lexer]. Colours are not worth a long wait, so it gives up when efrd is slow.
func (l *daemonLexer) Spans(language, text string) []*efrv1.Span {
	const patience, mostWasted = time.Second, 2 * time.Second
	if l.spent >= mostWasted {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	began := time.Now()
	response, err := l.client.Highlight(ctx, &efrv1.HighlightRequest{Language: language, Text: text})
	if err != nil {
		l.spent += time.Since(began)
	}
	return response.GetSpans()
}

// lexer is nil if there is no way to efrd.
func (a *app) lexer() screen.Lexer {
	client, err := dial(a, efrv1.NewHighlightServiceClient)
	if err != nil {
		return nil
	}
	return &daemonLexer{client: client}
}
