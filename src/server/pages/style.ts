/** The style sheet of every page. It is sent inside the page, and uses only the system's fonts. */
export const STYLE = `
:root{color-scheme:light dark;--page:#f6f7f9;--card:#fff;--soft:#eef0f4;--line:#d9dde4;--text:#1a1f29;--dim:#596273;--accent:#1f57c9;--on-accent:#fff;--shared:#a9c1ee;--good:#14693a;--good-soft:#e0f5e7;--bad:#b3261e;--bad-soft:#fde9e7;--warn:#7a5200;--warn-soft:#fdf2d3;--mono:ui-monospace,SFMono-Regular,Menlo,Consolas,"Liberation Mono",monospace}
@media(prefers-color-scheme:dark){:root{--page:#0f1218;--card:#171b23;--soft:#212733;--line:#2e3543;--text:#e5e9f0;--dim:#9aa5b7;--accent:#83adff;--on-accent:#0b1220;--shared:#38507f;--good:#74d69a;--good-soft:#12301f;--bad:#ff9990;--bad-soft:#3b1a19;--warn:#ecc565;--warn-soft:#352a0e}}
*{box-sizing:border-box}
body{margin:0;background:var(--page);color:var(--text);font:15px/1.5 system-ui,-apple-system,"Segoe UI",Roboto,"Liberation Sans",sans-serif;overflow-wrap:anywhere}
a{color:var(--accent);text-decoration:none}a:hover,p a{text-decoration:underline}
:focus-visible{outline:2px solid var(--accent);outline-offset:2px}
h1{font-size:1.45rem;line-height:1.25;margin:0;font-weight:650}h2{font-size:1rem;margin:0}p{margin:0}
code,pre{font:13px/1.55 var(--mono)}pre{margin:0;white-space:pre-wrap;tab-size:4}
.skip{position:absolute;left:-999px}.skip:focus{left:8px;top:8px;padding:8px;background:var(--card)}
.hidden{position:absolute;width:1px;height:1px;overflow:hidden;clip-path:inset(50%)}
body>header{background:var(--card);border-bottom:1px solid var(--line)}
body>header>div,main{max-width:1200px;margin:auto;padding:0 20px}
body>header>div{display:flex;flex-wrap:wrap;align-items:center;gap:0 24px;min-height:52px}
.brand{font:700 1.2rem var(--mono);color:var(--text)}
header nav{display:flex;gap:20px}header nav a{padding:14px 0 12px;color:var(--dim);border-bottom:2px solid transparent;white-space:nowrap}
header nav a[aria-current]{color:var(--text);border-color:var(--accent);font-weight:600}
.who{margin-left:auto;display:flex;gap:12px;align-items:center;color:var(--dim);font-size:13px;min-width:0}.who span{white-space:nowrap;overflow:hidden;text-overflow:ellipsis}
main,.stack{display:grid;grid-template-columns:minmax(0,1fr);gap:16px;align-content:start}main{padding-top:24px;padding-bottom:48px}
.split{display:grid;grid-template-columns:minmax(0,1fr) 370px;gap:16px}
.row{display:flex;flex-wrap:wrap;gap:8px;align-items:center}.spread{justify-content:space-between}
.card{background:var(--card);border:1px solid var(--line);border-radius:8px;min-width:0}
.card>header{padding:10px 16px;border-bottom:1px solid var(--line);min-height:46px}.card>footer{padding:10px 16px;border-top:1px solid var(--line)}
.body{padding:16px;display:grid;grid-template-columns:minmax(0,1fr);gap:12px}
.narrow{max-width:440px;width:100%;margin:8vh auto 0}.narrow .body{padding:28px}
.dim,time{color:var(--dim)}time{white-space:nowrap}.small{font-size:13px}
table{width:100%;border-collapse:collapse}th,td{padding:9px 8px;text-align:left;vertical-align:baseline}
th:first-child,td:first-child{padding-left:16px}th:last-child,td:last-child{padding-right:16px}
th{font-size:13px;color:var(--dim);font-weight:600;white-space:nowrap}.list tbody tr{border-top:1px solid var(--line)}.list tbody tr:hover{background:var(--page)}
.number{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}td.number a+a{margin-left:8px}.fit{width:1%;white-space:nowrap}
dl{display:grid;grid-template-columns:max-content minmax(0,1fr);gap:6px 16px;margin:0;font-size:14px}dt{color:var(--dim)}dd{margin:0}
.tag{display:inline-block;padding:0 8px;margin:1px 0;border-radius:10px;background:var(--soft);color:var(--dim);font-size:12.5px;line-height:20px}
.tag.good,.notice.good{background:var(--good-soft);color:var(--good)}.tag.bad,.notice.bad{background:var(--bad-soft);color:var(--bad)}.tag.warn,.notice.warn{background:var(--warn-soft);color:var(--warn)}
.notice{padding:12px 16px;border-radius:8px;background:var(--soft)}
.state{padding:48px 20px;text-align:center;display:grid;gap:8px;justify-items:center}.state .row{justify-content:center}.state .button{white-space:normal}.state p{max-width:56ch;color:var(--dim)}
input,select,button,.button{font:inherit;color:var(--text);background:var(--card);border:1px solid var(--line);border-radius:6px;padding:6px 12px;min-height:36px}
input,select{width:100%;min-width:0;height:37px}input[type=checkbox]{width:auto;height:auto;min-height:0}input:focus-visible,select:focus-visible{outline-offset:-1px}
button,.button{cursor:pointer;display:inline-block;white-space:nowrap;font-weight:550}button:hover,.button:hover{background:var(--soft);text-decoration:none}
.primary,.primary:hover{background:var(--accent);border-color:var(--accent);color:var(--on-accent)}.quiet{min-height:28px;padding:2px 10px;font-size:13px}
label{display:grid;gap:2px;font-size:13px;color:var(--dim);flex:1 1 150px;min-width:0}label input,label select{font-size:15px}label.check{display:flex;gap:6px;align-items:center;flex-basis:100%}
.fields{display:flex;flex-wrap:wrap;gap:10px;align-items:end}
.copy{display:block;padding:10px 12px;background:var(--soft);border-radius:6px;user-select:all}
.icon{width:16px;height:16px;margin-right:8px;vertical-align:-3px;fill:none;stroke:var(--dim);stroke-width:1.3;stroke-linejoin:round}.icon.folder{fill:var(--shared);stroke:none}
.lines{margin:8px 0}.lines td{padding:0 12px;font:13px/1.55 var(--mono)}.lines td:not(:last-child){width:1%;white-space:nowrap;text-align:right;color:var(--dim);user-select:none;padding-right:2px}
.lines a{color:inherit}.lines pre{min-height:1.55em}.lines tr:target{background:var(--warn-soft)}.lines .added{background:var(--good-soft)}.lines .removed{background:var(--bad-soft)}.lines .gap td{background:var(--soft);text-align:left}
.log{padding:12px 16px;max-height:60vh;overflow:auto;display:flex;flex-direction:column-reverse}
.grew{color:var(--bad)}.shrank{color:var(--good)}
iframe{display:block;width:100%;height:75vh;border:0;border-radius:0 0 8px 8px;background:#fff;color-scheme:light}
.image{padding:20px;text-align:center;background:repeating-conic-gradient(var(--soft) 0 25%,transparent 0 50%) 0 0/20px 20px}.image img{max-width:100%}
.figures{display:grid;grid-template-columns:repeat(auto-fit,minmax(150px,1fr));gap:16px}.figures .body{gap:0;align-content:start}.figures strong{font-size:1.5rem;font-weight:650}
.bar{display:block;width:100%;height:10px;margin-top:4px}.key{width:10px;height:10px}.own{fill:var(--accent)}.shared{fill:var(--shared)}
@media(max-width:900px){.split{grid-template-columns:minmax(0,1fr)}}
@media(max-width:640px){.wide{display:none}body>header>div,main{padding-left:12px;padding-right:12px}header nav{order:3;width:100%;gap:0;justify-content:space-between}header nav a{padding-top:8px}.brand{padding:10px 0}.who{flex:1 1 0;justify-content:end}h1{font-size:1.2rem}th:first-child,td:first-child{padding-left:12px}label input,label select{font-size:16px}}
`
