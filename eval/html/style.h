#pragma once

namespace rectool {

// It is written as text like any other, so it must not have an angle bracket or an ampersand.
inline constexpr const char* kPageStyle = R"(
:root { color-scheme: light dark; --paper: #fff; --card: #f5f6f8; --ink: #1b1f24; --soft: #5c6570; --rule: #dde1e6;
  --first: #1769c2; --second: #d4620a; --third: #12876f; --good: #1a7f37; --doubtful: #a86b00; --bad: #c62828 }
@media (prefers-color-scheme: dark) {
  :root { --paper: #14171b; --card: #1e2228; --ink: #e4e8ec; --soft: #9aa4af; --rule: #333a43;
    --first: #64a9f2; --second: #f5a054; --third: #4cc7ab; --good: #56c271; --doubtful: #e3b341; --bad: #f47067 }
}
* { box-sizing: border-box }
body { max-width: 80rem; margin: 0 auto; padding: 1.5rem 1.25rem 3rem; background: var(--paper); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0 0 .75rem; font-size: 1rem; font-weight: 500; color: var(--soft) }
h2 { grid-column: 1 / -1; margin: 1.5rem 0 0; padding-bottom: .25rem; border-bottom: 1px solid var(--rule); font-size: 1.15rem }
p, pre, dl, dd, figure { margin: 0 }
pre, code { font: 13px/1.45 ui-monospace, monospace }
header, section { display: grid; gap: .75rem 1.75rem; margin-bottom: .75rem }
section { grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }
.wide { grid-column: 1 / -1; overflow-x: auto }
.note, dt, small, th, .legend { color: var(--soft) }
.verdict, .warning { padding: .6rem 1rem; border-left: 5px solid var(--tone); background: var(--card); white-space: pre-wrap }
.verdict strong { display: block; font-size: 1.4rem; color: var(--tone) }
.warning code { display: block; color: var(--tone) }
.good { --tone: var(--good) }
.doubtful, .warning { --tone: var(--doubtful) }
.bad { --tone: var(--bad) }
dl { display: flex; flex-wrap: wrap; gap: .5rem 2.25rem }
dd { font-size: 1.4rem; font-weight: 600 }
small { display: block; font-size: 13px; font-weight: 400 }
pre { padding: .75rem 1rem; background: var(--card) }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: break-word }
th, td { padding: .2rem 1.5rem .2rem 0; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: top }
th { font-weight: 500 }
.number { text-align: right; white-space: nowrap }
figcaption { font-weight: 600 }
.bars { display: grid; grid-template-columns: fit-content(40%) 1fr auto; gap: .15rem .75rem; align-items: center; margin-top: .4rem }
.bar { height: .8rem; background: var(--first) }
.track { position: relative; height: 1.1rem }
.track div { position: absolute }
.track .bar { top: .15rem; opacity: .55 }
.zero { height: 100%; border-left: 1px solid var(--soft) }
.range { top: .3rem; height: .5rem; border: solid var(--ink); border-width: 0 1px;
  background: linear-gradient(var(--ink), var(--ink)) center / 100% 1px no-repeat }
svg { display: block; width: 100%; height: auto }
text { fill: var(--soft); font-size: 12px }
.grid { stroke: var(--rule) }
.guide { --line: var(--soft); stroke: var(--line); stroke-dasharray: 4 4 }
.colour0 { --line: var(--first) }
.colour1 { --line: var(--second) }
.colour2 { --line: var(--third) }
polyline { fill: none; stroke: var(--line); stroke-width: 2; stroke-linejoin: round }
circle { fill: var(--line) }
.faint polyline { stroke-width: 1.25; opacity: .45 }
.dashed polyline { stroke-dasharray: 5 4 }
.legend { display: flex; flex-wrap: wrap; justify-content: center; gap: 0 1rem; font-size: 13px }
.legend span::before { content: ''; display: inline-block; width: 1.2rem; margin-right: .35rem; border-top: 2px solid var(--line); vertical-align: middle }
.legend .dots::before { width: 6px; height: 6px; border: 0; border-radius: 50%; background: var(--line) }
.legend .faint::before { opacity: .45 }
.legend .dashed::before { border-top-style: dashed }
)";

}  // namespace rectool
