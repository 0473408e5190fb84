export {html, raw} from 'hono/html'
export {parse, serialize} from 'hono/utils/cookie'
