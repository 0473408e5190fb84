export {createRemoteJWKSet, customFetch, decodeJwt, jwtVerify} from 'jose'
