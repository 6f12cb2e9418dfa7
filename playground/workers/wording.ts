/** The library's messages are for programmers. These functions keep what a visitor can use. */

const CODE = /[{}]|\w\(|\w[._]\w|\b[a-z]+[A-Z]|\b(dtype|npm)\b|Run:/;

/** The sentences of an error, without the name of its operation. */
function sentencesOf(message: string): string[] {
  const text = message.replace(/^[a-z]\w*: /, '');
  return (text.charAt(0).toUpperCase() + text.slice(1)).split(/(?<=\.) (?=[A-Z])/);
}

/** What went wrong, without the way out. */
export const faultOf = (error: Error): string => sentencesOf(error.message)[0];

/** Why a device is missing, and what its owner can do. The page offers the CPU anyway. */
export const absenceOf = ({ message }: Error): string =>
  sentencesOf(message.replace(/(, or|\.) use cpu\(\)/i, '')).join(' ');

/** What is wrong with the file called `name`, and any advice that needs no code. */
export function fileFaultOf({ message }: Error, name: string): string {
  const inFile = message.startsWith(name) ? message.slice(name.length).replace(/^(: |, )/, '') : message;
  const [fault, ...advice] = sentencesOf(inFile);
  return [fault.replace(/^\//, 'In '), ...advice.filter((sentence) => !CODE.test(sentence))].join(' ');
}
