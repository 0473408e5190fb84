// The package's main module would also bring in its collectors, its cluster support and OpenTelemetry.
export {default as Counter} from 'prom-client/lib/counter.js'
export {default as Gauge} from 'prom-client/lib/gauge.js'
export {default as Histogram} from 'prom-client/lib/histogram.js'
export {default as Registry} from 'prom-client/lib/registry.js'
