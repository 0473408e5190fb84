export {default} from 'mime/lite'
