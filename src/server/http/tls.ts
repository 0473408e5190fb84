import {createPrivateKey, type KeyObject, X509Certificate} from 'node:crypto'
import {SfaError} from '../../base/error.js'
import {readTextFile} from '../../platform/text-file.js'

/** Reads a certificate chain and its key from PEM files. OpenSSL's own errors say neither which file is wrong, nor how. */
export function readTlsFiles(certPath: string, keyPath: string): {cert: string; key: string} {
  const [certName, keyName] = [nameOf('--cert', certPath), nameOf('--key', keyPath)]
  const [cert, key] = [readTextFile(certPath, certName), readTextFile(keyPath, keyName)]
  if (parseCertificate(cert, certName).checkPrivateKey(parseKey(key, keyName))) return {cert, key}
  throw new SfaError('usage', `${keyName} is not the key of the first certificate in ${certName}`, {
    hint: "The chain must start with the server's own certificate.",
  })
}

/** A flag and its path, for messages. What is given in place of a path may be the key itself. */
function nameOf(flag: string, path: string): string {
  if (!path.includes('-----BEGIN')) return `${flag} ${path}`
  throw new SfaError('usage', `${flag} was given the content of a file`, {hint: "Give the file's path."})
}

function parseCertificate(pem: string, name: string): X509Certificate {
  try {
    return new X509Certificate(pem)
  } catch {
    const cause = pem.includes('-----BEGIN CERTIFICATE-----')
      ? 'a certificate that is cut or altered'
      : 'no certificate'
    throw new SfaError('usage', `${name} holds ${cause}`, {hint: 'It must be a certificate chain in PEM.'})
  }
}

function parseKey(pem: string, name: string): KeyObject {
  if (pem.includes('ENCRYPTED')) {
    throw new SfaError('usage', `${name} is protected by a passphrase`, {
      hint: 'Write a copy without one: `openssl pkey -in FILE -out COPY`.',
    })
  }
  try {
    return createPrivateKey(pem)
  } catch {
    const cause = /-----BEGIN (RSA |EC )?PRIVATE/.test(pem) ? 'a key that is cut or altered' : 'no private key for TLS'
    throw new SfaError('usage', `${name} holds ${cause}`, {hint: "It must be the certificate's key in PEM."})
  }
}
