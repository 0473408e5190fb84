import {createPublicKey, verify} from 'node:crypto'
import {fingerprintOf, type PublicKey, toPem} from '../format/public-key.js'
import type {Primitives} from '../format/signature.js'
import {sha256} from '../repository/hash.js'

export const NATIVE: Primitives = {
  hash: sha256,
  verify: (key, message, signature) => verify(null, message, createPublicKey(toPem(key)), signature),
}

export const fingerprint = (key: PublicKey): string => fingerprintOf(sha256, key)
