package main

import (
	"fmt"
	"html"
	"strings"
)

// panel is a group of bars on one scale. Longer is faster.
type panel struct {
	title string
	bars  []bar
}

type bar struct {
	name string
	rate float64
}

const ours = "lastcall"

// chart draws the panels one under another, on white so that it reads in a dark theme too.
func chart(panels []panel) string {
	const width, margin, left, longest, line = 720, 16, 170, 430, 22
	var body strings.Builder
	y := 6
	for _, p := range panels {
		y += line
		fmt.Fprintf(&body, `<text x="%d" y="%d" font-weight="600">%s</text>`+"\n", margin, y, html.EscapeString(p.title))
		var top float64
		for _, b := range p.bars {
			top = max(top, b.rate)
		}
		for _, b := range p.bars {
			y += line
			length, fill := longest*b.rate/top, "#afb8c1"
			if b.name == ours {
				fill = "#0969da"
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y, html.EscapeString(b.name))
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="16" rx="2" fill="%s"/>`, left, y-13, length, fill)
			fmt.Fprintf(&body, `<text x="%.1f" y="%d">%s</text>`+"\n", left+length+6, y, perSecond(b.rate))
		}
		y += line / 2
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">
<title>Work done per second by lastcall, its peers and the floors</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+6, body.String())
}
