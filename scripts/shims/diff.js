export {structuredPatch} from 'diff'
